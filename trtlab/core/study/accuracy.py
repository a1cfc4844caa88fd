"""How far an engine's output is from ONNX Runtime's in FP32."""

from __future__ import annotations

from msgspec import Struct


class OutputError(Struct, frozen=True, omit_defaults=True):
    """One output at one shape. The errors are over the elements that are finite on both sides."""

    name: str
    max_abs_error: float | None = None
    mean_abs_error: float | None = None
    #: The largest absolute error over the reference's largest magnitude.
    max_rel_error: float | None = None
    #: The norm of the error over the norm of the reference.
    rel_error: float | None = None
    cosine: float | None = None
    nan_count: int | None = None
    inf_count: int | None = None
    #: The reference's own NaNs and infinities, which the engine is not to blame for.
    reference_nonfinite_count: int | None = None
    #: False if the two have different dims, as data-dependent outputs can. There are then no errors.
    same_dims: bool = True

    @property
    def extra_nonfinite(self) -> int:
        """How many more NaNs and infinities the engine gives than the reference does."""
        engine_count = (self.nan_count or 0) + (self.inf_count or 0)
        reference_count = self.reference_nonfinite_count or 0
        return max(engine_count - reference_count, 0)
