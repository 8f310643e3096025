/* lochan
description: Rides with the station they started from.
# A view stores its query, not its rows.
materialize: view
*/
SELECT rides.ride_id, rides.started_at, rides.minutes, rides.rider, stations.name AS station, stations.district
FROM silver.rides AS rides
JOIN bronze.stations AS stations ON stations.station_id = rides.start_station_id
