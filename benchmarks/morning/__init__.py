"""A team's morning on PostgreSQL and Redis, with two gateways and two workers."""
