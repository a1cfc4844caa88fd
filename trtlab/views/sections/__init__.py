"""The sections that the report and the lab share: their data, and the ES modules that draw them."""
