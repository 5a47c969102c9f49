"""From an angiogram to a label map."""
