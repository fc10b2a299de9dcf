"""Reads TFLite files, and Circle files, which are Samsung ONE's dialect of the same schema."""
