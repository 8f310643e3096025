/* lochan
description: Rides as the docks report them, flaws included. Generated; a real project would use `lochan load`.
columns:
  seconds: Time between undocking and docking.
  end_station_id: Empty if the bike never came back.
*/
WITH dice AS (
  -- Numbers from 0 to 1 that look random and are the same in every run.
  SELECT
    n,
    hash(n, 'start') % 10000 / 10000 AS a,
    hash(n * 7 + 1, 'end') % 10000 / 10000 AS b,
    hash(n * 11 + 2, 'time') % 10000 / 10000 AS c
  FROM range(1, 300001) AS numbers(n)
)
SELECT
  n AS ride_id,
  TIMESTAMP '2025-04-01' + to_seconds(n * 26) AS started_at,
  (15 + c * c * 2700)::INTEGER AS seconds,
  1 + floor(a * a * 12)::INTEGER AS start_station_id,
  CASE WHEN n % 25000 <> 0 THEN 1 + floor(b * 12)::INTEGER END AS end_station_id,
  CASE WHEN c < a THEN 'casual' WHEN n % 2 = 0 THEN 'MEMBER' ELSE 'member' END AS rider
FROM dice
