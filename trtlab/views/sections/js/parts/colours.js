// Okabe and Ito's colours, with the blue lightened to show on a dark page too.

export const BLUE = "#1f83c4";
export const ORANGE = "#e69f00";
export const GREEN = "#009e73";
export const PINK = "#cc79a7";
export const SKY = "#56b4e9";
export const RED = "#d55e00";
// Two more, for where six are too few.
export const VIOLET = "#8c6bc8";
export const OLIVE = "#a3a824";
export const GREY = "#8a929c";
export const SERIES = [BLUE, ORANGE, GREEN, PINK, SKY, RED];
