#include "catalog/readers.h"

namespace lochan::catalog {
namespace {

std::string day_before(std::int64_t days) {
  return iso_in(-std::chrono::days(days)).substr(0, std::string_view("YYYY-MM-DD").size());
}

}  // namespace

void count_read(Transaction& transaction, const Actor& actor, const std::string& table_id) {
  transaction.execute(
      "INSERT INTO table_reads (table_id, principal_id, day, read_count, last_read_at) VALUES (?1, ?2, ?3, 1, ?4) "
      "ON CONFLICT (table_id, principal_id, day) DO UPDATE SET read_count = table_reads.read_count + 1, last_read_at = "
      "?4",
      {table_id, actor.caller.id, day_before(0), iso_now()});
}

Json list_readers(Transaction& transaction, const std::string& table_id, std::int64_t days) {
  return transaction.rows(
      "SELECT name AS principal, id AS principal_id, sum(read_count) AS read_count, max(last_read_at) AS last_read_at "
      "FROM table_reads JOIN principals ON id = principal_id WHERE table_id = ?1 AND day > ?2 GROUP BY id, name ORDER "
      "BY 3 DESC, 1",
      {table_id, day_before(days)});
}

void forget_reads_before(Transaction& transaction, std::int64_t days) {
  transaction.execute(
      "DELETE FROM table_reads WHERE day <= ?1 AND day < (SELECT max(day) FROM table_reads AS own WHERE own.table_id = "
      "table_reads.table_id)",
      {day_before(days)});
}

}  // namespace lochan::catalog
