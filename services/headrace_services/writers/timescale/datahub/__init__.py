"""`layout: datahub`: the tables of Nekazari DataHub."""
