"""From a label map to the sizes, variants and patient file of a circle of Willis."""
