#include "access/audit.h"

#include "base/clock.h"
#include "base/ids.h"

namespace lochan::access {

void audit(Transaction& transaction, std::string_view event_type, const std::string& principal_id,
           const Audited& subject, const Json& detail) {
  transaction.insert("audit_events", {{"id", new_id()},
                                      {"occurred_at", iso_now()},
                                      {"principal_id", text_or_null(principal_id)},
                                      {"event_type", event_type},
                                      {"environment", text_or_null(subject.environment)},
                                      {"namespace", text_or_null(subject.namespace_path)},
                                      {"table_name", text_or_null(subject.table)},
                                      {"detail", detail}});
}

}  // namespace lochan::access
