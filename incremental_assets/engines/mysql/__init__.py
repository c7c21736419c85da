"""MySQL 8 and MariaDB 10.6 and later, as sources, through PyMySQL."""
