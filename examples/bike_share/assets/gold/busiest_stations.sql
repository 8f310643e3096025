/* lochan
description: The stations, ranked by the rides that start there.
columns:
  member_percent: The share of those rides that members took.
tests:
  - unique: station
*/
SELECT
  rank() OVER (ORDER BY count(*) DESC) AS rank,
  station,
  district,
  count(*) AS rides,
  round(avg(minutes), 1) AS mean_minutes,
  round(100 * count(*) FILTER (rider = 'member') / count(*), 1) AS member_percent
FROM silver.departures
GROUP BY station, district
ORDER BY rank
