/* lochan
description: How each member used the gym in the first 90 days, and whether they left afterwards.
tests:
  - unique: member_id
  - not_null: [visits, days_away]
*/
SELECT
  members.id AS member_id,
  count(visits.id) AS visits,
  90 - coalesce(max(visits.day), 0) AS days_away,
  members.has_left = 1 AS has_left
FROM bronze.members
LEFT JOIN bronze.visits ON visits.member_id = members.id
GROUP BY members.id, members.has_left
