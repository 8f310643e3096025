/* lochan
description: No ride lasts more than a day.
*/
-- A check returns the bad rows. If there are any, nothing is published and the tables downstream are not built.
SELECT * FROM silver.rides WHERE minutes NOT BETWEEN 1 AND 24 * 60
