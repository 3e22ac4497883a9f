version: "2"
sql:
  - engine: postgresql
    schema: [internal/store/migrate/format2.sql, internal/store/migrate/steps]
    queries: internal/store/sql
    gen:
      go:
        package: queries
        out: gen/queries
        sql_package: pgx/v5
        omit_unused_structs: true
        query_parameter_limit: 3
