"""The colours that the plots and the browser components share."""

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
RED = "#D55E00"

GREY = "#8A929C"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY)
PRECISION_COLOURS = {"FP32": ORANGE, "FP16": BLUE, "BF16": SKY, "INT8": GREEN, "FP8": PURPLE, "FP4": RED}
