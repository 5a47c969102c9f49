"""The pages, figures and tables of patients and cohorts."""
