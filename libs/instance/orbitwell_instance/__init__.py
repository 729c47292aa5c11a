"""Running an instance, on either topology. Services are wired together here and nowhere else."""
