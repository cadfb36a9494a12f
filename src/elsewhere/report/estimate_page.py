"""The report of an estimate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import zip_longest

import numpy as np

from elsewhere.display import as_percent
from elsewhere.files import PathLike
from elsewhere.metrics.registry import METRICS, Metric
from elsewhere.report import charts
from elsewhere.report.advice import is_tolerable
from elsewhere.report.charts import FOREST_LINES
from elsewhere.report.curves import HOW_TO_READ, curves_picture
from elsewhere.report.distribution import distribution_pictures
from elsewhere.report.estimate_next_steps import next_steps, recalibration, validation
from elsewhere.report.estimate_opening import opening
from elsewhere.report.estimate_tables import (
    differences,
    effective_sizes,
    participants,
    performance,
    risks_by_score,
    subgroups,
)
from elsewhere.report.estimate_view import EstimateView
from elsewhere.report.findings import findings_tables
from elsewhere.report.methods import methods
from elsewhere.report.page import Block, Picture, Text, run_table
from elsewhere.report.picking import Names, chosen
from elsewhere.report.records import SiteModelRecord
from elsewhere.report.saving import save_report
from elsewhere.report.statistics import (
    internal_figures,
    table_keys,
    table_one,
    table_terms,
)
from elsewhere.report.style import side_by_side
from elsewhere.report.wording import (
    batches,
    file_name,
    leading,
    listed,
    measured,
    named_or_counted,
    place,
    privacy,
    sites_first,
    span,
)
from elsewhere.summaries.summary import Summary
from elsewhere.summaries.terms import Term

STANDING = "Estimated, not externally validated"
# What is drawn and explained. Every estimate is in the tables.
DETAILED_SITES, DETAILED_MODELS, EXPLAINED = 3, 4, 3
MOST_FORESTS = 4
SITES_IN_TABLE, MOST_TABLES, MOST_TERMS = 3, 4, 40


def write_report(view: EstimateView, path: PathLike, sites: Names, models: Names, title: str | None) -> None:
    page = _Page(view, sites, models)
    what = named_or_counted([view.labels(model) for model in view.models], "model")
    where = place(named_or_counted(view.sites, "site"))
    steps = next_steps(view, page.pairs if sites or models else [])
    sections = {
        "Advice": opening(view),
        "Recalibration": recalibration(view, steps),
        "A real validation": validation(view, steps),
        "Performance": page.performance(),
        "Findings": page.findings(),
        "Patients": page.patients(),
        "Weighting": page.weighting(),
        "What drives the estimates": page.explanations(),
        "Methods": page.methods(),
        "All estimates": [*performance(view), *differences(view, page.sites), *subgroups(view)],
    }
    save_report(path, title or f"Expected performance of {what} at {where}", STANDING, sections)


class _Page:
    """`sites` and `models` are those that are shown in detail: by default, those that need most attention. `pairs` are
    the answered ones among them, from the most urgent."""

    def __init__(self, view: EstimateView, sites: Names, models: Names) -> None:
        self.view, self.record = view, view.record
        records = view.wording.wholes
        answered = [(record.site, record.model) for record in records if record.verdict != "refused"]
        urgent_models = list(dict.fromkeys([*(model for _, model in answered), *view.models]))
        self.models = chosen("model", models, view.models) if models else urgent_models[:DETAILED_MODELS]
        self.all_models = list(dict.fromkeys([*self.models, *urgent_models]))
        self.all_sites = list(dict.fromkeys(record.site for record in records))
        self.answering = list(dict.fromkeys(site for site, model in answered if model in self.models))
        self.sites = chosen("site", sites, view.sites) if sites else self.answering[:DETAILED_SITES]
        self.pairs = [(site, model) for site, model in answered if site in self.sites and model in self.models]

    @cached_property
    def weighted(self) -> list[SiteModelRecord]:
        """For each site in detail, the model that needs most attention."""
        return [self.view.estimates[next(p for p in self.pairs if p[0] == site)] for site in dict(self.pairs)]

    @cached_property
    def leading(self) -> list[tuple[str, str]]:
        """The few pairs that are explained: at least one for each site in detail."""
        return sites_first(self.pairs, lambda pair: pair[0])[: max(EXPLAINED, len(self.weighted))]

    @cached_property
    def characteristics(self) -> list[tuple[list[Summary], list[Term], int]]:
        """For each table of characteristics: its sites, its rows, and how many rows it could have. The sites in detail
        come first, then those refused. Sites share a table if they answered a request, and so gave the same rows."""
        refused = [site for site in self.view.sites if site not in self.answering]
        published = {summary.site for summary in self.record.summaries if summary.min_cell is None}
        kinds: dict[str | None, list[SiteModelRecord]] = {}
        for site in dict.fromkeys([*self.sites, *refused, *self.all_sites]):
            kinds.setdefault(site if site in published else None, []).append(
                self.view.estimates[site, self.view.models[0]]
            )
        rounds = zip_longest(*(batches(found, SITES_IN_TABLE) for found in kinds.values()))
        groups = [group for each in rounds for group in each if group][:MOST_TABLES]
        most = MOST_TERMS // 2 if len(groups) > 2 else MOST_TERMS
        return [
            ([self.view.characteristics(found.site) for found in group], *table_terms(group, most)) for group in groups
        ]

    def performance(self) -> Iterator[Block]:
        view = self.view
        if not view.answered:
            return
        per_figure = max(FOREST_LINES // (len(view.sites) + 2), 1)
        parts = [(m, s) for m in batches(self.all_models, per_figure) for s in batches(self.all_sites, FOREST_LINES)]
        caption = (
            f"Diamonds and grey lines are the internal figures. Dots are estimates, with "
            f"{as_percent(self.record.confidence_level)} intervals, which may be narrower than the dot."
        )
        if any(found.verdict == "caution" for found in view.estimates.values()):
            caption += " Triangles are those about which the checks on the method raised a caution."
        for at, (models, sites) in enumerate(parts[:MOST_FORESTS]):
            plots = [view.forest(metric, models, sites) for metric in leading(view.metrics)]
            figure = side_by_side(plots, same_rows=True)
            if at == 0:
                yield Picture(figure, "Internal and estimated performance", caption)
            else:
                yield Picture(figure, "Internal and estimated performance, continued")
        if len(parts) > MOST_FORESTS:
            yield Text("The models and sites that are not drawn are under All estimates.", "note")
        if not self.pairs:
            return
        yield Text("Curves", "heading")
        if any(model not in view.cohort.points for model in self.models):
            yield Text(HOW_TO_READ)
        if len(self.pairs) < len(view.answered):
            yield Text(
                f"To keep this page short, curves and weights are drawn for {listed(self.sites)}, and for "
                f"{listed(map(view.labels, self.models))}. A report can be made again for any others.",
                "note",
            )
        for model in self.models:
            sites = [site for site in self.sites if (site, model) in self.pairs]
            if sites and model in view.cohort.points:
                figure = side_by_side([view.curve_plot("roc", model, sites)], 3)
                figure.axes[0].set_box_aspect(1)
                caption = (
                    "The nearer the top left corner, the better the ranking. A points score states no risk, so it has "
                    "no calibration or decision curve."
                )
                yield Picture(figure, f"ROC curve for {view.labels(model)}", caption)
                yield from risks_by_score(view, model, sites)
            elif sites:
                curves = partial(view.curves, model=model, sites=sites)
                yield curves_picture(curves, f"Curves for {view.labels(model)}")
        panels = {self._subject(site, model): view.distribution(model, [site]) for site, model in self.leading}
        yield from distribution_pictures(panels, "Predictions by outcome")

    def _subject(self, site: str, model: str) -> str:
        return f"{site}\n{self.view.labels(model)}" if len(self.view.models) > 1 else site

    def findings(self) -> Iterator[Block]:
        tables = list(findings_tables(self.view.findings))
        yield from tables or [Text("The checks on the method found nothing to report.")]

    def patients(self) -> Iterator[Block]:
        view = self.view
        yield participants(view)
        keys = [key for targets, terms, _ in self.characteristics for key in table_keys(terms, targets, view.cohort)]
        internal = internal_figures(view.cohort, keys, view.min_cell)
        for targets, terms, count in self.characteristics:
            table = table_one(terms, internal, targets, view.labels.columns, view.min_cell)
            where = listed(place(target.site) for target in targets)
            caption = f"Characteristics, internally and at {where} (TRIPOD+AI 20b and 20c)"
            note = ""
            if len(terms) < count:
                note = f"Of {count:,} characteristics, these are the {len(terms)} that differ most."
            if table.rows:
                yield replace(table, caption=caption, note=note)
        note = (
            "Characteristics are shares of patients, or means with standard deviations in brackets, before weighting. "
            "A dash is a figure that the site did not give. A median or a quartile appears as the share of patients at "
            "or below it. Such shares are known only as ranges."
        )
        if view.cohort.follow_up:
            note += " Those of cases and non-cases are under each place's own censoring weights."
        if view.min_cell > 1:
            note += (
                " Figures that were not published are rounded to a few patients, and shown as ranges where those are "
                f"wide. Withheld figures could show a group of fewer than {view.min_cell} patients."
            )
        shown = sum(len(targets) for targets, _, _ in self.characteristics)
        if shown < len(view.sites):
            note += f" {shown} of the {len(view.sites)} sites are shown."
        yield Text(note, "note")

    def weighting(self) -> Iterator[Block]:
        if not self.view.answered:
            return
        yield Text(
            "Internal patients who resemble a site's count for more. Weighting has worked if the differences from the "
            "site shrink to about zero without the weight falling on a few patients. The effective size is the number "
            "of equally weighted patients that would be as informative."
        )
        yield effective_sizes(self.view)
        for found in self.weighted:
            left = np.abs(found.difference_after)
            caption = (
                f"Left: the statistics that differ most, but for any that are withheld. Over all {len(left):,}, the "
                f"largest difference that remains is {np.nan_to_num(left).max(initial=0):.2f} standard deviations. "
                "Right: the further a curve is from the diagonal, the more uneven the weights."
            )
            if any(self.view.class_weights.filter(site=found.site, model=found.model)["borrowed"]):
                caption += " Borrowed weight is not drawn."
            plots = [self.view.balance(found), self.view.weights(found)]
            title = f"Balance and weights at {place(found.site)}, for {self.view.labels(found.model)}"
            yield Picture(side_by_side(plots, max(plots[0].height, 2.6)), title, caption)

    def explanations(self) -> Iterator[Block]:
        view = self.view
        metrics = {pair: self._to_explain(*pair) for pair in self.leading}
        rows = {(site, model): view.figures[site, None, model, metric.key] for (site, model), metric in metrics.items()}
        shown = {pair: row for pair, row in rows.items() if isinstance(row["estimate"], float)}
        # The effects add up to the change, and so would give back an internal figure that is withheld.
        shown = {pair: row for pair, row in shown.items() if isinstance(row["internal"], float)}
        if not shown:
            return
        yield Text(
            "On the left, the change from the internal figure is shared out among the variables, and the bars add up "
            "to it. “Baseline risk” is a change in risk that the variables do not account for. A short bar may be "
            "chance, and none shows a cause. On the right is how far the true figure could lie from the estimate if "
            "the site also differed in a trait that no statistic reports, and it were the one that matters most."
        )
        if len(shown) < len(view.answered):
            yield Text(f"{len(shown)} of the {len(view.answered):,} estimates are explained here.", "note")
        for (site, model), row in shown.items():
            found, metric = view.estimates[site, model], metrics[site, model]
            bounds = view.bounds(found, metric)
            widest = bounds.row(-1, named=True)
            caption = (
                f"{metric.label} moves from {measured(row['internal'], metric)} internally to "
                f"{measured(row['estimate'], metric)}. An unseen shift of {widest['shift']:g} standard deviations "
                f"could put it anywhere from {span(widest['lower'], widest['upper'], metric)}, with sampling error."
            )
            figure = side_by_side([view.drivers(found, metric), charts.bounds(bounds, metric)], 2.3)
            yield Picture(figure, f"{view.labels(model)} at {place(site)}", caption)

    def _to_explain(self, site: str, model: str) -> Metric:
        """Calibration in the large where that is what has gone wrong, and otherwise the leading metric."""
        grounds = next(r.grounds for r in self.view.wording.wholes if (r.site, r.model) == (site, model))
        is_off = grounds.needs_recalibration and grounds.ratio is not None and not is_tolerable(grounds.ratio.value)
        ratio = METRICS["calibration_in_the_large"]
        return ratio if is_off and ratio in self.view.metrics else self.view.metric(None)

    def methods(self) -> Iterator[Block]:
        record = self.record
        yield from map(Text, methods(self.view))
        yield Text(privacy(self.view.min_cell))
        rows = [["Internal rows", file_name(self.view.cohort.source)], ["Method", record.method]]
        yield run_table(rows, record.seed if record.resamples else None)
        yield Text(
            "For TRIPOD+AI, the tables under Patients serve items 20 and 21, and those under All estimates item 23. "
            "The authors must add what this run cannot know: the flow of participants, dates, follow-up, treatments, "
            "and the numbers and characteristics of the patients on whom the models were developed.",
            "note",
        )
