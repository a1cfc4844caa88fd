"""The plots that explain one shape's time: its shares and floors, and the roofline."""
