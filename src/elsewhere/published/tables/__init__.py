"""Published tables, in the layouts of journals and statistical packages."""
