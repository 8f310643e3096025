/* lochan
description: Finished rides of at least a minute.
# The first run loads every ride. Later runs add only those that started after the latest one in the table.
write: append
watermark: started_at
columns:
  minutes: Length of the ride.
  rider: Members pay by the year, casual riders by the ride.
# New rows are published only if all of these hold.
tests:
  - unique: ride_id
  - not_null: [ride_id, started_at]
  - accepted_values: {column: rider, values: [member, casual]}
  - references: {column: start_station_id, to: bronze.stations.station_id}
*/
SELECT
  ride_id,
  started_at,
  round(seconds / 60, 1) AS minutes,
  start_station_id,
  end_station_id,
  lower(rider) AS rider
FROM bronze.ride_events
WHERE end_station_id IS NOT NULL
  AND seconds >= 60 -- Anything shorter is someone swapping a bike.
