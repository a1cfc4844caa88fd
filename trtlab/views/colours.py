"""The colours that the plots and the browser components share."""

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
GREY = "#8A929C"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, GREY)
PRECISION_COLOURS = {"FP32": ORANGE, "FP16": BLUE, "BF16": SKY, "INT8": GREEN, "FP8": PURPLE, "FP4": RED}
