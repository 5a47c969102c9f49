"""The default analysis: a prior of whole patients, whose beds regulate, weighed by the measurements."""
