/* lochan
description: Every bike came back. A few never do, which is worth knowing but no reason to stop.
on_failure: warn
*/
SELECT ride_id, started_at, start_station_id FROM bronze.ride_events WHERE end_station_id IS NULL
