"""The image paper's figures, from an explanation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rulelens.errors import DataError, OptionError
from rulelens.extraction.record import Record
from rulelens.features.activations import Activations
from rulelens.modalities.pictures import Picture
from rulelens.modalities.showing import Viewer, typical_rows
from rulelens.options import whole
from rulelens.report import plots
from rulelens.report.cards import outcome
from rulelens.report.concepts import concepts, effects, present
from rulelens.report.steps import steps_of, tiles_of
from rulelens.rules.rule import Rule
from rulelens.rules.wording import class_text, clauses, comparison, percent, plural

MOST_CLASSES, MOST_LOCATED = 4, 11


@dataclass(frozen=True)
class Figures:
    """Each method takes rules and features by their index, and returns a matplotlib figure."""

    record: Record
    activations: Activations

    def rule(self, index: int) -> Figure:
        """The rule's centroid, the mean of the images that it covers, with its dots."""
        rule = self._rule(index)
        caption = f"mean of the {self._viewer.noun}s that it covers"
        return plots.panels([(self._centroid(index), caption)], self._title(index, rule))

    def traced(self, parent: int, count: int = 16) -> Figure:
        """The centroids of the widest rules that were traced from one parent."""
        rules, count = self.record.rules, whole("count", count, 1)
        own = [at for at, rule in enumerate(rules) if rule.parent == parent]
        centroids = (
            (at, self._viewer.centroid(rules, rules[at], self.activations))
            for at in own[: 2 * count]
        )
        drawn = [(at, picture) for at, picture in centroids if picture]
        if not drawn:
            raise OptionError(
                f"No rule here was traced from rule {parent}. See trace, and matches."
            )
        match = self.record.matches[parent]
        name = class_text(rules.class_names[rules[own[0]].label])
        title = (
            f"Rule {parent} ({name}) in {plural(len(own), 'traced rule')}: precision "
            f"{percent(match.precision)}, recall {percent(match.recall)} on "
            f"{'held-out' if self.record.held_out else 'training'} images"
        )
        captioned = [
            (picture, f"rule {at}: {plural(rules[at].training.support, 'image')}")
            for at, picture in drawn
        ]
        return plots.panels(captioned[:count], title)

    def samples(self, index: int, count: int = 8) -> Figure:
        """Typical images that the rule covers, each with its dots."""
        rule, rules, known = self._rule(index), self.record.rules, self.activations
        self._centroid(index)
        covered = np.flatnonzero(rule.fires(known.features))
        rows = typical_rows(known, rules, covered, whole("count", count, 1))
        captions = [f"model: {rules.class_names[label]}" for label in known.classes[rows]]
        pictures = self._viewer.pictures(rules, [rule], known, known.inputs(rows))
        return plots.panels(list(zip(pictures, captions, strict=True)), self._title(index, rule))

    def compare(self, sample: Any, first: int | Rule, second: int | Rule) -> Figure:
        """Two rules side by side on one image. Either may be any rule on the same features."""
        viewer, rules = self._viewer, self.record.rules
        one = Activations.of(*self.activations.extractor.read_one(sample), ask_model=False)
        captioned = []
        for given, side in ((first, "first"), (second, "second")):
            rule = given if isinstance(given, Rule) else self._rule(given)
            name = f"the {side} rule" if given is rule else f"rule {given}"
            verdict = "fires" if rule.fires(one.features)[0] else "does not fire"
            (picture,) = viewer.pictures(rules, [rule], self.activations, one.inputs(slice(1)))
            captioned.append((picture, f"{name} ({outcome(rules, rule)}) {verdict}"))
        return plots.panels(captioned, "Two rules on one image")

    def histogram(self, index: int, condition: int = 0) -> Figure:
        """The values that one of a rule's conditions tests, by the model's class."""
        rules, rule = self.record.rules, self._rule(index)
        if not 0 <= condition < len(rule.conditions):
            raise OptionError(
                f"Rule {index} has {plural(len(rule.conditions), 'condition')}, counted from 0."
            )
        feature = rule.conditions[condition].feature
        values, classes = self.activations.features[:, feature], self.activations.classes
        values, classes = values[~np.isnan(values)], classes[~np.isnan(values)]
        groups = {class_text(rules.class_names[rule.label]): values[classes == rule.label]}
        if len(others := np.setdiff1d(classes, rule.label)) < MOST_CLASSES:
            groups |= {class_text(rules.class_names[at]): values[classes == at] for at in others}
        else:
            groups["the other classes"] = values[classes != rule.label]
        bounds = [c for c in rule.conditions if c.feature == feature and c.op in ("<", ">=")]
        name = rules.feature(feature).noun or rules.feature(feature).name
        title = f"Rule {index}: {comparison(bounds, name) or name}"
        return plots.histogram(groups, [c.threshold for c in bounds], name, title)

    def feature(self, index: int, count: int = 6) -> Figure:
        """The crops that excite a hidden feature most, above those that do least.

        For a concept: varied crops, above the images that they come from, lit where it lies.
        For a descriptor: images on either side of the first test of it, from low to high.
        """
        known, count = self.record.rules.feature(index), whole("count", count, 1)
        if not known.concept and (figure := self._either_side(index, count)):
            return figure
        viewer = self.activations.extractor.modality.viewer
        if found := known.concept and viewer.sightings(index, count, self.activations):
            pictures = [(Picture(image), "") for image in (*found.crops, *found.wholes)]
            said = " ".join(effects(self.record.rules, index, viewer.noun))
            title = f"{known.title} [{known.name}]. {said}"
            return plots.panels(pictures, title, across=len(found.crops))
        if known.pattern is None:
            raise OptionError(
                f"Feature {index} is no hidden feature or descriptor of an image that a rule tests."
            )
        strong, weak = self._viewer.crops(index, known, count, self.activations)
        captioned = [(Picture(crop), "strong") for crop in strong]
        captioned += [(Picture(crop), "weak") for crop in weak]
        box = known.pattern.field
        title = (
            f"{known.title} {known.pattern.place} ({known.name}; it sees rows "
            f"{box.top}-{box.bottom - 1}, columns {box.left}-{box.right - 1})"
        )
        return plots.panels(captioned, title, across=len(strong))

    def where(self, sample: Any, index: int | None = None) -> Figure:
        """One image, lit where a concept lies. By default, once for each that a line finds."""
        rules, viewer = self.record.rules, self._viewer
        tested = [*concepts(rules)]
        if not tested or index not in (None, *tested):
            raise OptionError(
                f"This figure shows the concepts of the page, which are: {tested or 'none'}."
            )
        one = Activations.of(*self.activations.extractor.read_one(sample))
        chosen = present(rules, one.features)[:MOST_LOCATED] if index is None else [index]
        answer = class_text(rules.class_names[one.classes[0]])
        (plain,) = viewer.pictures(rules, [], self.activations, one.inputs(slice(1)))
        captioned = [(plain, "the image")]
        for at in chosen:
            if picture := viewer.located(at, one, self.activations):
                captioned.append((picture, f"{at}: {rules.feature(at).title}"))
        return plots.panels(captioned, f"The model says {answer}. Concepts lie where it is lit.")

    def _either_side(self, index: int, count: int) -> Figure | None:
        rules = self.record.rules
        tests = (own for rule in rules for own in clauses(rule, rules.feature))
        clause = next((own for own in tests if own.feature == index), None)
        if clause is None:
            return None
        steps = steps_of(rules.feature(index), [clause], self.activations)
        captioned = [
            (Picture(tile), "holds" if step.holds[0] else "does not hold")
            for step, tiles in zip(
                steps, tiles_of(steps, index, count, self.activations), strict=True
            )
            for tile in tiles
        ]
        if not captioned:
            return None
        return plots.panels(captioned, str(clause), across=count)

    @property
    def _viewer(self) -> Viewer:
        if not (viewer := self.activations.extractor.modality.viewer).draws:
            raise OptionError("This figure shows images, and these rules are not about images.")
        return viewer

    def _rule(self, index: int) -> Rule:
        if not 0 <= index < len(self.record.rules):
            raise OptionError(
                f"There is no rule {index}: they go from 0 to {len(self.record.rules) - 1}."
            )
        return self.record.rules[index]

    def _centroid(self, index: int) -> Picture:
        if picture := self._viewer.centroid(self.record.rules, self._rule(index), self.activations):
            return picture
        raise DataError(f"Rule {index} covers none of the kept samples. Give others to with_data.")

    def _title(self, index: int, rule: Rule) -> str:
        name = outcome(self.record.rules, rule)
        covered = plural(rule.training.support, f"training {self._viewer.noun}")
        return f"Rule {index} ({name}) covers {covered}"
