/* lochan
description: The docking stations of a made-up town.
tests:
  - not_null: [station_id, name]
  - unique: station_id
*/
SELECT station_id, name, district, docks
FROM (
  VALUES
    (1, 'Central Station', 'Centre', 60),
    (2, 'Market Square', 'Centre', 40),
    (3, 'University', 'North', 48),
    (4, 'Ferry Pier', 'Harbour', 32),
    (5, 'Town Hall', 'Centre', 24),
    (6, 'Botanic Garden', 'North', 20),
    (7, 'Hospital', 'South', 28),
    (8, 'Fish Market', 'Harbour', 16),
    (9, 'Stadium', 'South', 36),
    (10, 'Library', 'North', 12),
    (11, 'Lighthouse', 'Harbour', 10),
    (12, 'Old Mill', 'South', 10)
) AS stations(station_id, name, district, docks)
