"""What predicts an outcome across a cohort: six classifiers, and three ways to explain them."""
