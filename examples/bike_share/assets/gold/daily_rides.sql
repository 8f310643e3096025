/* lochan
description: Rides by day and district.
tests:
  - unique: [day, district]
*/
SELECT started_at::DATE AS day, district, count(*) AS rides, round(sum(minutes) / 60, 1) AS hours
FROM silver.departures
GROUP BY ALL
