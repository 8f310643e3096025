-- Made-up members of a gym. The keener ones visit more often, and fewer of them leave.
CREATE TABLE members (id INTEGER PRIMARY KEY, has_left INTEGER NOT NULL);
CREATE TABLE visits (id INTEGER PRIMARY KEY, member_id INTEGER NOT NULL, day INTEGER NOT NULL);

WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 2000)
INSERT INTO members SELECT id, id % 30 + id * 7919 % 11 < 16 FROM ids;

WITH RECURSIVE days (day) AS (SELECT 1 UNION ALL SELECT day + 1 FROM days WHERE day < 90)
INSERT INTO visits (member_id, day) SELECT id, day FROM members, days WHERE (id * 131 + day * 37) % 97 < id % 30;
