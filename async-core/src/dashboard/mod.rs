//! A page and an API to see and tune pools and jobs.
