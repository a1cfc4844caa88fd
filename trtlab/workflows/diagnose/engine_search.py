"""Searching on with real engines, where they show an error that the CPU did not predict."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from trtlab.capture.building.option_notices import RTX_KEEPS_TF32, may_keep_tf32
from trtlab.core.diagnosis.faults import Cause, NodeGroup
from trtlab.core.module_paths import common_module
from trtlab.core.options.settings import BuildSettings
from trtlab.formats.scratch import ScratchFolder
from trtlab.workflows.diagnose.diagnosis_data import DiagnosisData, Recipe, Trial
from trtlab.workflows.diagnose.disagreements import error_words
from trtlab.workflows.diagnose.engines import Engines
from trtlab.workflows.diagnose.first_wrong_node import FirstWrongNode

MAX_BUILDS = 8
#: TF32 rounds each factor by up to 2**-11, and a few such roundings add up.
_MOST_TF32_ERROR = 2e-3


class EngineSearch:
    """Adds to a diagnosis whose plain and mended engines are wrong. `store` gets it after every build."""

    def __init__(
        self,
        data: DiagnosisData,
        settings: BuildSettings,
        engines: Engines,
        store: Callable[[DiagnosisData], None],
    ) -> None:
        self._data = data
        self._settings = settings
        self._engines = engines
        self._store = store
        self._known = {trial.recipe: trial for trial in data.engines.values()}
        assert data.plain is not None
        #: The plain recipe, with the CPU's cure if it has one.
        self._start = (data.mended or data.plain).recipe

    def run(self) -> None:
        start = self._start
        if self._data.is_right(self._data.fp32) is False:
            fp32_cure = self._mend_fp32()
            if fp32_cure is None:
                self._explain_fp32()
                return
            start = replace(start, optimization_level=fp32_cure.optimization_level)
            if fp32_cure.tf32 is False:
                start = replace(start, tf32=False)
            if self._is_cure(start, "with FP32's cure too"):
                return
        if self._keep_more(start) or self._lower_optimization_level(start):
            return
        self._tell(f"{self._builds_made()} found no cure.")

    # An engine that is wrong even in FP32.

    def _mend_fp32(self) -> Recipe | None:
        """TF32 has no more digits than FP16, and a builder's tactic can be faulty."""
        assert self._data.fp32 is not None
        wrong = self._data.fp32
        recipe = wrong.recipe
        if self._settings.tf32:
            recipe = replace(recipe, tf32=False)
            trial = self._try_fp32(recipe, "in FP32 with TF32 off")
            if self._data.is_right(trial):
                evidence = (
                    f"TF32 gives the FP32 engine {error_words(wrong)}; without, it has {error_words(trial)}."
                )
                self._add_cause(Cause("tf32", "", "", None, evidence, "Turn TF32 off."))
                self._tell("A further build showed that TF32 is the cause.")
                return recipe
        if self._settings.optimization_level != 0:
            recipe = replace(recipe, optimization_level=0)
            trial = self._try_fp32(recipe, "in FP32 at optimisation level 0")
            if self._data.is_right(trial):
                self._blame_optimization(wrong, trial)
                return recipe
        return None

    def _try_fp32(self, recipe: Recipe, label: str) -> Trial:
        if self._data.precision == "fp32":
            self._is_cure(recipe, label)
            return self._known[recipe]
        trial = self._build(recipe, label)
        self._engines.drop(recipe)
        return trial

    def _explain_fp32(self) -> None:
        """Say why the FP32 engine is wrong, where no setting mends it."""
        wrong = self._data.fp32
        assert wrong is not None and wrong.real_error is not None
        if self._data.runtime is None or not may_keep_tf32(self._data.runtime.backend):
            self._find_first_wrong_node()
            return
        search = self._data.search
        if search is not None and search.needs_tf32_off:
            evidence = (
                f"The FP32 engine has {error_words(wrong)}, and the CPU predicts that TF32 does such harm."
            )
        elif wrong.real_error <= _MOST_TF32_ERROR:
            evidence = f"The FP32 engine has {error_words(wrong)}, which is the size of TF32's rounding."
        else:
            self._find_first_wrong_node()
            self._tell(f"A node that magnifies TF32's rounding can look like a faulty one. {RTX_KEEPS_TF32}")
            return
        self._add_cause(Cause("tf32", "", "", None, evidence, RTX_KEEPS_TF32))

    def _find_first_wrong_node(self) -> None:
        """Build the model up to one tensor after another, as `git bisect` would."""
        assert self._data.fp32 is not None
        recipe = self._data.fp32.recipe
        with ScratchFolder() as folder:
            bisection = FirstWrongNode(self._engines.source, folder)
            while self._builds_left and (step := bisection.next_step()) is not None:
                label = f'in FP32 up to "{step.node}"'
                trial = self._engines.attempt_other_model(step.source, Trial(recipe, label))
                self._record(trial)
                bisection.record(step, self._data.is_right(trial))
        cause = bisection.cause()
        if cause is None:
            self._tell(f"{self._builds_made()} found neither a cure nor the place.")
            return
        self._add_cause(cause)
        self._tell(f"{self._builds_made()} found no cure, but where the FP32 engine goes wrong.")

    # An engine that is wrong only in the lower precision.

    def _keep_more(self, start: Recipe) -> bool:
        """Find the fewest of the CPU's ranked groups that cure, and then cut those down."""
        groups = self._data.search.further if self._data.search is not None else ()
        count = self._fewest_groups(start, groups)
        if count is None:
            return False
        *earlier, needed = groups[:count]
        kept = _nodes_of(earlier)
        if earlier and self._is_cure(_keeping(start, needed.nodes), f"keeping {needed.label} alone"):
            kept = ()
        nodes = self._narrow(_keeping(start, kept), needed)
        self._blame_nodes(nodes, needed, (*kept, *nodes), self._known[start])
        return True

    def _fewest_groups(self, start: Recipe, groups: Sequence[NodeGroup]) -> int | None:
        """Likely groups come first, so the count doubles before it is bisected. One build stays in hand."""
        wrong_count = 0
        right_count = None
        while wrong_count < len(groups) and right_count != wrong_count + 1:
            if right_count is not None and self._builds_left:
                count = (wrong_count + right_count) // 2
            elif right_count is None and self._builds_left > 2:
                count = min(2 * wrong_count + 1, len(groups))
            elif right_count is None and self._builds_left == 2:
                count = len(groups)
            else:
                break
            if self._is_cure(_keeping(start, _nodes_of(groups[:count])), _groups_label(groups[:count])):
                right_count = count
            else:
                wrong_count = count
        return right_count

    def _narrow(self, start: Recipe, group: NodeGroup) -> tuple[str, ...]:
        """Halve the group for as long as one half is enough."""
        nodes = group.nodes
        while len(nodes) > 1:
            middle = len(nodes) // 2
            for half in (nodes[:middle], nodes[middle:]):
                if self._is_cure(_keeping(start, half), f'keeping {len(half):,} of those, from "{half[0]}"'):
                    nodes = half
                    break
            else:
                break
        return nodes

    def _lower_optimization_level(self, start: Recipe) -> bool:
        if 0 in (self._settings.optimization_level, start.optimization_level):
            return False
        recipe = replace(start, optimization_level=0)
        if not self._is_cure(recipe, "at optimisation level 0"):
            return False
        self._blame_optimization(self._known[start], self._known[recipe])
        return True

    # What was found.

    def _blame_nodes(
        self, nodes: Sequence[str], group: NodeGroup, cure: tuple[str, ...], wrong: Trial
    ) -> None:
        assert self._data.search is not None and self._data.mended is not None
        by_node = {tensor.node: tensor for tensor in self._data.search.tensors}
        found = [by_node[node] for node in nodes if node in by_node]
        module = common_module(tensor.module for tensor in found if tensor.module)
        change = f"takes the engine from {error_words(wrong)} to {error_words(self._data.mended)}"
        if len(cure) == 1:
            op = next((tensor.op for tensor in found), None) or ""
            evidence = f"is wrong only on the engine: keeping it in FP32 {change}."
            cause = Cause("engine", nodes[0], op, module, evidence, "Keep it in FP32.", cure)
        else:
            evidence = f"Keeping {len(cure):,} nodes in FP32, the last among {group.label}, {change}."
            cause = Cause("engine", "", "", module, evidence, "Keep them in FP32.", cure)
        self._add_cause(cause)
        self._tell(f"{self._builds_made()} found a cure, with {len(cure):,} more of the nodes in FP32.")

    def _blame_optimization(self, wrong: Trial, right: Trial) -> None:
        evidence = f"Optimisation level 0 takes the engine from {error_words(wrong)} to {error_words(right)}."
        advice = "A tactic or fusion is at fault. Build at level 0, or try another release of the runtime."
        self._add_cause(Cause("optimization", "", "", None, evidence, advice))
        self._tell("A further build showed that optimisation level 0 avoids it.")

    # Building.

    @property
    def _builds_left(self) -> int:
        return MAX_BUILDS - len(self._data.engine_search)

    def _builds_made(self) -> str:
        return f"A search on the engine, with {len(self._data.engine_search)} of at most {MAX_BUILDS} builds,"

    def _is_cure(self, recipe: Recipe, label: str) -> bool:
        """A cure becomes the mended engine, since each that is tried keeps less than the one before."""
        if recipe in self._known:
            return bool(self._data.is_right(self._known[recipe]))
        if not self._builds_left:
            return False
        trial = self._build(recipe, label)
        if not self._data.is_right(trial):
            self._engines.drop(recipe)
            return False
        if self._data.mended is not None:
            self._engines.drop(self._data.mended.recipe)
        self._update(replace(self._data, mended=trial))
        return True

    def _build(self, recipe: Recipe, label: str) -> Trial:
        trial = self._engines.attempt(Trial(recipe, label))
        self._known[recipe] = trial
        self._record(trial)
        return trial

    def _record(self, trial: Trial) -> None:
        self._update(replace(self._data, engine_search=(*self._data.engine_search, trial)))

    def _add_cause(self, cause: Cause) -> None:
        self._update(replace(self._data, engine_causes=(*self._data.engine_causes, cause)))

    def _tell(self, sentence: str) -> None:
        self._update(replace(self._data, disagreements=(*self._data.disagreements, sentence)))

    def _update(self, data: DiagnosisData) -> None:
        self._data = data
        self._store(data)


def _keeping(recipe: Recipe, nodes: Sequence[str]) -> Recipe:
    return replace(recipe, keep_fp32=tuple(dict.fromkeys([*recipe.keep_fp32, *nodes])))


def _nodes_of(groups: Sequence[NodeGroup]) -> tuple[str, ...]:
    return tuple(node for group in groups for node in group.nodes)


def _groups_label(groups: Sequence[NodeGroup]) -> str:
    if len(groups) == 1:
        return f"keeping {groups[0].label} too"
    return f"keeping {len(groups)} more groups, up to {groups[-1].label}"
