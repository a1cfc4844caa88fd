"""The notebook lab: state and wiring only. The figures come from `analysis` and `views`."""
