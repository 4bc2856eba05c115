// Answers for the place that the client is in, with no lookup and no trip to an origin: the PoP has
// already turned the client's address into `request.cf`.
//
//   edgelab deploy workers/geography
//   edgelab request paris https://geography.edge.test/

const EARTH_RADIUS_KM = 6371;

/** @typedef {{ lat: number, lon: number }} Place In degrees. */

const WAREHOUSES = [
  { name: "Rotterdam", lat: 51.92, lon: 4.48 },
  { name: "Newark", lat: 40.74, lon: -74.17 },
  { name: "Santos", lat: -23.96, lon: -46.33 },
  { name: "Singapore", lat: 1.29, lon: 103.85 },
];

/**
 * Along the great circle, by the haversine formula.
 * @param {Place} a
 * @param {Place} b
 */
function kilometres(a, b) {
  const radians = Math.PI / 180;
  const across = Math.cos(a.lat * radians) * Math.cos(b.lat * radians);
  const haversine =
    Math.sin(((b.lat - a.lat) * radians) / 2) ** 2 + across * Math.sin(((b.lon - a.lon) * radians) / 2) ** 2;
  return Math.round(2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(haversine)));
}

/** @satisfies {ExportedHandler} */
export default {
  /** @param {Request<unknown, IncomingRequestCfProperties>} request */
  fetch(request) {
    const { colo, city, country, latitude, longitude, timezone } = request.cf ?? {};
    // A real edge cannot place every address either.
    if (!latitude || !longitude) {
      return Response.json({ colo, warehouse: null });
    }
    const client = { lat: Number(latitude), lon: Number(longitude) };
    const distances = WAREHOUSES.map((warehouse) => ({ name: warehouse.name, km: kilometres(client, warehouse) }));
    const warehouse = distances.reduce((nearest, other) => (other.km < nearest.km ? other : nearest));
    const localTime = new Date().toLocaleTimeString("en-GB", { timeZone: timezone, timeStyle: "short" });
    // The URL is the same for everybody and the answer is not, so no shared cache may keep it.
    return Response.json({ colo, city, country, localTime, warehouse }, { headers: { "cache-control": "private" } });
  },
};
