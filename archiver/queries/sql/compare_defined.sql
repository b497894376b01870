FROM compared_values ORDER BY position
