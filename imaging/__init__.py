"""From an angiogram to a label map, and from a label map to a patient file."""
