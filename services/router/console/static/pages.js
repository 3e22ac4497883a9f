// The table of pages, in the order of the navigation.
import { ChatPage } from "./chat/page.js";
import { ComparePage } from "./compare/page.js";
import { FilesPage } from "./files/page.js";
import { InspectPage } from "./inspect/page.js";
import { JobsPage } from "./jobs/page.js";
import { KeysPage } from "./keys/page.js";
import { AlertsPage } from "./pages/alerts.js";
import { ApprovalsPage } from "./pages/approvals.js";
import { AuditPage } from "./pages/audit.js";
import { DeliveriesPage } from "./pages/deliveries.js";
import { GrantsPage } from "./pages/grants.js";
import { LanesPage } from "./pages/lanes.js";
import { LessonsPage } from "./pages/lessons.js";
import { TreesPage } from "./pages/trees.js";
import { UsagePage } from "./pages/usage.js";
import { UsersPage } from "./pages/users.js";

/**
 * @typedef {object} PageEntry
 * @property {string} name as in #/NAME/ARG/ARG
 * @property {(props: {args: string[]}) => import("./ui/h.js").Child} component It stays mounted when args change.
 * @property {import("brood/api").Method} needs the call that a caller must be allowed, to see the page
 * @property {string} [group] A page with a group, a title and an icon is in the navigation.
 * @property {string} [title]
 * @property {import("./ui/icons.js").IconName} [icon]
 */

export const HOME = "trees";

// prettier-ignore
/** @type {PageEntry[]} */
export const pages = [
  { group: "Work", name: "chat", title: "Chat", icon: "chat", needs: "ListSessions", component: ChatPage },
  { group: "Work", name: "trees", title: "Trees", icon: "trees", needs: "ListRuns", component: TreesPage },
  { name: "inspect", needs: "ListCalls", component: InspectPage },
  { name: "compare", needs: "GetTree", component: ComparePage },

  { group: "Work", name: "approvals", title: "Approvals", icon: "approvals", needs: "ListApprovals",
    component: ApprovalsPage },
  { group: "Work", name: "lessons", title: "Lessons", icon: "lessons", needs: "ListLessons", component: LessonsPage },
  { group: "Work", name: "files", title: "Files", icon: "folder", needs: "ListFiles", component: FilesPage },
  { group: "Operations", name: "jobs", title: "Jobs", icon: "jobs", needs: "ListJobs", component: JobsPage },
  { group: "Operations", name: "alerts", title: "Alerts", icon: "alerts", needs: "ListAlerts", component: AlertsPage },
  { group: "Operations", name: "deliveries", title: "Deliveries", icon: "deliveries", needs: "ListDeliveries",
    component: DeliveriesPage },
  { group: "Operations", name: "usage", title: "Usage", icon: "usage", needs: "GetUsage", component: UsagePage },
  { group: "Operations", name: "lanes", title: "Lanes and gates", icon: "lanes", needs: "GetLanes",
    component: LanesPage },
  { group: "Access", name: "keys", title: "Keys", icon: "keys", needs: "ListKeys", component: KeysPage },
  { group: "Access", name: "users", title: "Users", icon: "users", needs: "ListUsers", component: UsersPage },
  { group: "Access", name: "grants", title: "Grants", icon: "grants", needs: "ListGrants", component: GrantsPage },
  { group: "Access", name: "audit", title: "Audit", icon: "audit", needs: "ListAudit", component: AuditPage },
];
