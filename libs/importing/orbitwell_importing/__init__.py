"""Reading other systems' files, for `orbitwell import`, the dashboard's upload and the vault."""
