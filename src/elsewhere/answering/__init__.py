"""A request in the forms that a site can run without handing over its rows. Needs the extra `omop`."""
