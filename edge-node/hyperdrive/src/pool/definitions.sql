-- What stands behind the names in a statement: each row is a piece of SQL that may have run with it.
-- The pool fills in the braces. The user's own objects have numbers from 16384 up.
SELECT CASE relkind WHEN 'v' THEN pg_catalog.pg_get_viewdef(oid) END
FROM pg_catalog.pg_class
WHERE relname = ANY ({names}) AND oid >= 16384 AND relkind IN ('v', 'f')
UNION ALL
SELECT 'SELECT ' || pg_catalog.pg_get_expr(polqual, polrelid)
FROM pg_catalog.pg_policy
WHERE polcmd IN ('r', '*') AND polqual IS NOT NULL
  AND (SELECT relname FROM pg_catalog.pg_class WHERE oid = polrelid) = ANY ({names})
UNION ALL
SELECT pg_catalog.pg_get_functiondef(oid)
FROM pg_catalog.pg_proc
WHERE provolatile <> 'i' AND oid = ANY (ARRAY(
  SELECT oid FROM pg_catalog.pg_proc WHERE oid >= 16384 AND proname = ANY ({names})
  UNION ALL
  SELECT oprcode FROM pg_catalog.pg_operator WHERE oid >= 16384 AND oprname = ANY ({names})
  UNION ALL
  -- A cast can be implicit, so no name tells of it.
  SELECT castfunc FROM pg_catalog.pg_cast WHERE oid >= 16384 AND castfunc >= 16384
  UNION ALL
  SELECT tgfoid FROM pg_catalog.pg_trigger
  WHERE {writes} AND NOT tgisinternal AND (SELECT relname FROM pg_catalog.pg_class WHERE oid = tgrelid) = ANY ({names})
))
