-- scan: count with a text filter
SELECT count(*) AS lines FROM bronze.lineitem WHERE l_comment LIKE '%careful%deposit%';

-- scan: narrow ranges
SELECT count(*) AS lines, sum(l_extendedprice * l_tax) AS tax
FROM bronze.lineitem
WHERE l_receiptdate BETWEEN DATE '1996-03-01' AND DATE '1996-08-31' AND l_quantity > 40 AND l_tax >= 0.05;

-- scan: one order
SELECT l_linenumber, l_partkey, l_quantity, l_shipmode FROM bronze.lineitem WHERE l_orderkey = 4321 ORDER BY 1;

-- scan: top 20
SELECT l_orderkey, l_linenumber, l_extendedprice, l_shipdate
FROM bronze.lineitem
ORDER BY l_extendedprice DESC, l_orderkey, l_linenumber
LIMIT 20;

-- aggregate: few groups
SELECT l_shipmode, l_returnflag, count(*) AS lines, sum(l_quantity) AS items,
  sum(l_extendedprice * (1 - l_discount)) AS net, max(l_receiptdate - l_shipdate) AS longest_days
FROM bronze.lineitem
GROUP BY ALL
ORDER BY ALL;

-- aggregate: many groups
SELECT l_partkey, sum(l_quantity) AS items FROM bronze.lineitem GROUP BY 1 ORDER BY items DESC, 1 LIMIT 20;

-- aggregate: distinct
SELECT year(o_orderdate) AS year, count(DISTINCT o_custkey) AS customers, count(DISTINCT o_clerk) AS clerks
FROM bronze.orders
GROUP BY 1
ORDER BY 1;

-- aggregate: window
SELECT nth, count(*) AS orders, sum(o_totalprice) AS total
FROM (
  SELECT o_totalprice, row_number() OVER (PARTITION BY o_custkey ORDER BY o_orderdate, o_orderkey) AS nth
  FROM bronze.orders
)
GROUP BY 1
ORDER BY 1;

-- join: two large tables
SELECT o_orderpriority, count(*) AS lines, sum(l_shipdate - o_orderdate) AS days_to_ship
FROM bronze.lineitem JOIN bronze.orders ON l_orderkey = o_orderkey
WHERE o_orderstatus = 'F'
GROUP BY 1
ORDER BY 1;

-- join: five tables
SELECT r_name, c_mktsegment, sum(l_extendedprice * (1 - l_discount)) AS net
FROM bronze.lineitem
JOIN bronze.orders ON l_orderkey = o_orderkey
JOIN bronze.customer ON o_custkey = c_custkey
JOIN bronze.nation ON c_nationkey = n_nationkey
JOIN bronze.region ON n_regionkey = r_regionkey
WHERE o_orderdate >= DATE '1997-01-01' AND r_name IN ('AFRICA', 'EUROPE')
GROUP BY ALL
ORDER BY ALL;

-- join: composite key
SELECT p_mfgr, sum(l_extendedprice - ps_supplycost * l_quantity) AS margin
FROM bronze.lineitem
JOIN bronze.partsupp ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey
JOIN bronze.part ON l_partkey = p_partkey
JOIN bronze.supplier ON l_suppkey = s_suppkey
WHERE p_size <= 5 AND s_acctbal > 0
GROUP BY 1
ORDER BY 1;

-- join: anti
SELECT c_mktsegment, count(*) AS customers, sum(c_acctbal) AS balance
FROM bronze.customer
WHERE NOT EXISTS (SELECT 1 FROM bronze.orders WHERE o_custkey = c_custkey AND o_orderdate >= DATE '1998-01-01')
GROUP BY 1
ORDER BY 1;
