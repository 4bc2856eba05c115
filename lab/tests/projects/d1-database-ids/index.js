export default {
  async fetch(request, { LIVE, TEST, RENAMED }) {
    await LIVE.exec("CREATE TABLE t AS SELECT 'live' AS name");
    await TEST.exec("CREATE TABLE t AS SELECT 'test' AS name");
    const read = (database) => database.withSession("first-primary").prepare("SELECT name FROM t").first("name");
    return Response.json(await Promise.all([LIVE, TEST, RENAMED].map(read)));
  },
};
