// From the site's cells to the columns that the request reads. Whatever is unfit is listed, and nothing is guessed.

const inQuotes = (labels) =>
  labels
    .slice(0, 6)
    .map((label) => `“${label.slice(0, 40)}”`)
    .join(", ") + (labels.length > 6 ? " and more" : "");
const FEW_ROWS = 50;
const isOptional = ({ role }) => role === "weights" || (role === "outcome" && !PLAN.by_outcome);
const isOfOutcome = ({ role }) => role === "outcome" || role === "status";

function countOf({ counts }, isSo) {
  let count = 0;
  for (let at = 0; at < counts.length; at++) if (isSo(at)) count += counts[at];
  return count;
}

// How many rows hold a cell for which `isSo`, and if they are few, which is the first. It is null if none does.
function rowsWhere(site, isSo) {
  const count = countOf(site, isSo);
  if (!count) return null;
  if (count > FEW_ROWS) return worded("{count} rows", { count });
  const first = worded("row {row} under the header", { row: site.ofRow.findIndex(isSo) + 1 });
  return count === 1 ? first : worded("{count} rows, first in {first}", { count, first });
}

// One requested column: the `site`'s cells, its `cells` after the steps, its `problems` and, if it has none, its
// `values` by row.
function readColumn(wanted, site, steps) {
  let cells = understood(recoded(site, steps));
  const needsNumbers =
    steps.conversion ||
    ["time", "weights"].includes(wanted.role) ||
    wanted.needs.some((need) => ["number", "probability", "yes/no"].includes(need));
  if (needsNumbers && cells.words.length) return { site, cells, problems: [notNumbers(wanted, site, cells)] };
  const unconverted = cells;
  if (steps.conversion) {
    const numbers = cells.numbers.map((value) => convert({ value, ...steps.conversion }).converted);
    cells = understood({
      ...cells,
      numbers,
      labels: Array.from(numbers, (number) => (Number.isNaN(number) ? null : String(number))),
    });
  }
  const problems = [...unfitValues(wanted, site, cells)];
  const column = { site, cells, unconverted, conversion: steps.conversion ?? NO_CONVERSION, problems };
  if (problems.length) return column;
  const byRow = (Type, valueOf) => {
    const ofCell = new Type(cells.labels.length);
    const values = new Type(site.ofRow.length);
    for (let at = 0; at < ofCell.length; at++) ofCell[at] = valueOf(at);
    for (let row = 0; row < values.length; row++) values[row] = ofCell[site.ofRow[row]];
    return values;
  };
  try {
    column.values = {
      numbers: tabulate(site.ofRow.length, (row) => cells.numbers[site.ofRow[row]]),
      missing: byRow(Uint8Array, cells.isMissing),
      levels: wanted.needs.includes("label") && byRow(Array, cells.levelOf),
      endings: isOfOutcome(wanted) && byRow(Array, (wanted.role === "status" ? statusReader : outcomeReader)(cells)),
    };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    problems.push(error.message);
  }
  return column;
}

function notNumbers(wanted, site, cells) {
  const words = [...new Set(cells.words.map((at) => cells.labels[at]))];
  const places = new Set(cells.words);
  const found = `It holds ${inQuotes(words)} (${rowsWhere(site, (at) => places.has(at))})`;
  if (words.some((word) => Object.keys(NUMBER_WITH).every((mark) => NUMBER_WITH[mark].test(word)))) {
    return (
      `${found}, whose mark may stand before the decimals or between the thousands. ` +
      "Save the file with commas between cells, decimal points and no thousands separator."
    );
  }
  const needed = wanted.holds === "yes/no" ? "yes or no" : "a number";
  return `${found}, where ${needed} is needed. Say how to read each, or that it means missing.`;
}

function* unfitValues({ role, needs }, site, { numbers, words, isMissing }) {
  const checks = [
    [
      role !== "feature",
      isMissing,
      "It has no value in {rows}. Fill that in, or remove those patients yourself, since that changes the population.",
    ],
    [
      !words.length,
      (at) => Math.abs(numbers[at]) > READING.largest_number,
      "It is infinite, or far too large, in {rows}. Correct that, or leave the cells empty.",
    ],
    [
      role === "time" || role === "weights",
      (at) => numbers[at] < 0,
      "It is negative in {rows}, and has to be 0 or more. Correct that.",
    ],
    [
      needs.includes("yes/no"),
      (at) => numbers[at] !== 0 && numbers[at] !== 1 && !isMissing(at),
      "It holds numbers other than 1 for yes and 0 for no ({rows}). Say how to read each.",
    ],
    [
      needs.includes("probability"),
      (at) => numbers[at] < 0 || numbers[at] > 1,
      "It is outside 0 to 1 in {rows}. Give the model's probabilities, not percentages or log odds.",
    ],
  ];
  for (const [applies, isUnfit, wording] of checks) {
    const rows = applies && rowsWhere(site, isUnfit);
    if (rows) yield worded(wording, { rows });
  }
  if (role === "weights" && numbers.every((weight) => weight === 0))
    yield "The weights are all 0. Choose another column, or none.";
}

// Gives each cell of an outcome its class.
function outcomeReader({ labels, numbers, isBinary, levelOf }) {
  const { is_stated, label, flag, is_number } = PLAN.event;
  const classOf = (isCase) => (isCase ? "cases" : "non_cases");
  if (isBinary && flag !== null) return (at) => classOf(numbers[at] === flag);
  const spellings = new Map(labels.map((spelled, at) => [levelOf(at), spelled]));
  const levels = [...spellings.keys()];
  const event = caseless(label);
  const found = `It holds ${inQuotes([...spellings.values()])}`;
  if (levels.length > 2)
    throw new Problem(
      `${found}, but an outcome has two values. Check that it is the outcome, and say how to read each.`,
    );
  if (!is_stated) throw new Problem(`${found}, and the request needs yes or no. Say below which is which.`);
  if (!levels.includes(event) && (levels.length === 2 || (isBinary && !is_number))) {
    throw new Problem(`${found}, but the request marks a case with “${label}”. Say which value is to be read so.`);
  }
  return (at) => classOf(levelOf(at) === event);
}

// Gives each cell of a censored outcome its status. The one value that the request does not name means censored.
function statusReader({ labels, numbers }) {
  const { is_stated, label, competing } = PLAN.event;
  const codes = labels.map((spelled, at) => {
    if (!Number.isNaN(numbers[at])) return String(numbers[at]);
    const word = spelled.normalize().toLowerCase();
    if (READING.yes.includes(word)) return "1";
    return READING.no.includes(word) ? "0" : word;
  });
  const found = [...new Set(codes)];
  const others = found.filter((code) => code !== label && !competing.includes(code));
  if (others.length > 1 || (!is_stated && others.some((code) => code !== "0"))) {
    const ofCompeting = competing.length ? `, ${inQuotes(competing)} for a competing event` : "";
    throw new Problem(
      `It holds ${inQuotes(found)}, but the request has “${label}” for the event${ofCompeting} and ` +
        `${is_stated ? "one other value" : "“0”"} for censored. Say how to read each.`,
    );
  }
  return (at) => (codes[at] === label ? "cases" : competing.includes(codes[at]) ? "competing" : "censored");
}

// What `takeSums` reads. `columns` are in the plan's order, and one that is optional may have no values.
function rowsOf(columns, size) {
  const withRole = (role) => columns[PLAN.columns.findIndex((wanted) => wanted.role === role)]?.values;
  const outcome = withRole("outcome") ?? withRole("status");
  const time = withRole("time")?.numbers;
  const weights = withRole("weights");
  const status = outcome?.endings.map((ending, i) => (time && time[i] > REQUEST.follow_up.horizon ? "beyond" : ending));
  return {
    size,
    time,
    status,
    columns: columns.map((column) => column.values),
    isCase: tabulate(size, (i) => status?.[i] === "cases"),
    weights: weights?.numbers ?? new Float64Array(size).fill(1),
    hasOutcome: Boolean(outcome),
    hasSurveyWeights: Boolean(weights),
  };
}
