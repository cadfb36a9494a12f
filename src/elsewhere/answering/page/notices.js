// Signs that a column is not what the dictionary describes, and recodings to suggest. Only the analyst can tell.

const LISTED_VALUES = 60; // A column with more different values is not offered for recoding as a whole.
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;
const toTwoDigits = (number) => Number(number.toPrecision(2));

// The place of each cell among the evaluator's levels, or -1.
function levelPlaces(wanted, cells) {
  const isByNumber = wanted.holds !== "category" || isOfOutcome(wanted);
  const levels = wanted.levels.map((level) => (isByNumber ? keyOf(level) : caseless(level)));
  return cells.labels.map((label, at) =>
    label === null ? -1 : levels.indexOf(isByNumber ? keyOf(label, cells.numbers[at]) : cells.levelOf(at)),
  );
}

// The known numbers or, if they are many, some from all over. Steps of the golden ratio follow no pattern of rows.
function sampleOf(numbers) {
  const known = new Float64Array(numbers.length);
  let count = 0;
  for (let row = 0; row < numbers.length; row++) if (!Number.isNaN(numbers[row])) known[count++] = numbers[row];
  if (count <= READING.sampled_rows) return known.subarray(0, count);
  return tabulate(READING.sampled_rows, (at) => known[Math.floor(at * GOLDEN_RATIO * count) % count]);
}

function statisticsOf(wanted, { site, cells, values }) {
  const rows = site.ofRow.length;
  const known = rows - countOf(cells, cells.isMissing);
  const found = { rows, known, low: 0, median: 0, high: 0, first: 0, stray: 0 };
  if (wanted.holds === "number" && known && !cells.words.length) {
    const ordered = sampleOf(values.numbers).sort();
    [found.low, found.median, found.high] = READING.usual_shares.map(
      (share) => ordered[Math.floor(share * (ordered.length - 1))],
    );
  }
  if (wanted.levels.length) {
    const places = levelPlaces(wanted, cells);
    found.first = countOf(cells, (at) => places[at] === 0);
    found.stray = countOf(cells, (at) => places[at] < 0 && !cells.isMissing(at));
  }
  return found;
}

// Each has its `name` and `text`, and the `code` or the `unit` and `conversion` that it is about.
// Codes for missing are looked for before any conversion, which would disguise them.
function noticesOf(wanted, { cells, unconverted, conversion }, statistics) {
  const line = { ...statistics, ...wanted.figures };
  const { numbers } = unconverted;
  const ofCode = (code) => {
    const { reach } = reachOfCode({ ...line, ...conversion, code });
    const count = countOf(cells, (at) => numbers[at] === code);
    return checkCode({
      ...line,
      code,
      reach,
      count,
      near: count && countOf(cells, (at) => Math.abs(numbers[at] - code) < reach) - count,
    });
  };
  const ofUnit = ([unit, conversion]) => checkUnit({ ...line, ...conversion, unit, conversion });
  const strays = line.stray ? ` They are ${inQuotes(strayValues(wanted, cells))}.` : "";
  const fields = { expected: wanted.expected, strays, low: toTwoDigits(line.low), high: toTwoDigits(line.high) };
  const notices = [checkColumn({ ...line }), ...wanted.codes.map(ofCode), ...wanted.units.map(ofUnit)].flatMap(
    (checked) => {
      const { code, unit, conversion } = checked;
      const raised = Object.entries(WORDING.notices).filter(([name]) => checked[name] === 1);
      return raised.map(([name, wording]) => ({
        name,
        code,
        unit,
        conversion,
        text: worded(wording, { ...fields, code: String(code), unit }),
        // The sheet is printed and filed, and a stray value may be one patient's own text.
        forSheet: worded(wording, { ...fields, code: String(code), unit, strays: "" }),
      }));
    },
  );
  const namesUnit = notices.some(({ name }) => name === "fits_unit");
  return notices.filter(({ name }) => !(namesUnit && name === "is_on_other_scale"));
}

// The site's values that are none of the evaluator's levels.
function strayValues(wanted, cells) {
  const places = levelPlaces(wanted, cells);
  const strays = cells.labels.filter((_, at) => places[at] < 0 && !cells.isMissing(at));
  return [...new Map(strays.map((label) => [caseless(label), label])).values()];
}

// Pairs of one of the site's values and the evaluator's level that it may mean.
function suggestedRecodes(wanted, { cells }) {
  if (!wanted.level_spellings.length || cells.labels.length > LISTED_VALUES) return [];
  const candidates = strayValues(wanted, cells);
  return wanted.level_spellings
    .map(([level, spellings]) => [suggested(spellings, candidates), level])
    .filter(([value]) => value !== null);
}
