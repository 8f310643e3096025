#include "access/tokens.h"

#include <format>

#include "access/audit.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"

// A token reads lochan_pat_<key id>_<secret>. Only the secret's SHA-256 is stored.
namespace lochan::access {
namespace {

constexpr std::string_view bootstrap_token_name = "bootstrap";

std::string issue_token(Transaction& transaction, const std::string& principal_id, std::string_view name) {
  const std::string key_id = to_hex(random_bytes(8));
  const std::string secret = to_hex(random_bytes(32));
  transaction.insert("tokens", {{"id", key_id},
                                {"principal_id", principal_id},
                                {"name", name},
                                {"secret_sha256", sha256_hex(secret)},
                                {"created_at", iso_now()}});
  audit(transaction, "PAT_ISSUED", principal_id, {}, {{"key_id", key_id}, {"name", name}});
  return std::format("lochan_pat_{}_{}", key_id, secret);
}

}  // namespace

std::optional<std::string> authenticate(Transaction& transaction, std::string_view token) {
  const auto parts = split(token, '_');
  if (parts.size() != 4 || parts[0] != "lochan" || parts[1] != "pat") return std::nullopt;
  const Json row = transaction.row(
      "SELECT principal_id, secret_sha256 FROM tokens JOIN principals ON principals.id = principal_id "
      "WHERE tokens.id = ?1 AND revoked_at IS NULL AND is_active",
      {parts[2]});
  if (row.is_null() || !equal_secrets(text_of(row, "secret_sha256"), sha256_hex(parts[3]))) return std::nullopt;
  return text_of(row, "principal_id");
}

std::string bootstrap_admin(Transaction& transaction) {
  std::string id = text_or(transaction.row("SELECT id FROM principals WHERE key = 'admin'"), "id");
  if (id.empty()) {
    id = new_id();
    transaction.insert("principals",
                       {{"id", id}, {"name", "admin"}, {"key", "admin"}, {"type", "USER"}, {"created_at", iso_now()}});
    transaction.insert("grants",
                       {{"id", new_id()}, {"principal_id", id}, {"role", "ADMIN"}, {"granted_at", iso_now()}});
    audit(transaction, "PRINCIPAL_CREATED", id, {}, {{"name", "admin"}});
  } else {
    transaction.execute(
        "UPDATE tokens SET revoked_at = ?1 WHERE principal_id = ?2 AND name = ?3 AND revoked_at IS NULL",
        {iso_now(), id, bootstrap_token_name});
    audit(transaction, "BOOTSTRAP_ADMIN_RESTORED", id, {}, Json::object());
  }
  return issue_token(transaction, id, bootstrap_token_name);
}

}  // namespace lochan::access
