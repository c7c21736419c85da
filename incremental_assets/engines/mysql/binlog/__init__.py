"""The binlog of MySQL and MariaDB. Start at `change_log`."""
