-- Whether the session has state that cannot be moved to another connection.
SELECT EXISTS (SELECT FROM pg_catalog.pg_lock_status() WHERE locktype = 'advisory' AND pid = pg_catalog.pg_backend_pid())
  OR EXISTS (SELECT FROM pg_catalog.pg_listening_channels())
  OR EXISTS (SELECT FROM pg_catalog.pg_cursor() WHERE is_holdable)
  OR EXISTS (SELECT FROM pg_catalog.pg_prepared_statement() WHERE from_sql)
  OR EXISTS (
    SELECT FROM pg_catalog.pg_depend
    WHERE refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass AND refobjid = pg_catalog.pg_my_temp_schema()
  )
