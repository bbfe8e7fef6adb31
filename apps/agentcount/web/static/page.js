// Text from the API reaches the page only through textContent.
const $ = (selector, root = document) => root.querySelector(selector);
const cloneTemplate = (id) => $(`#${id}-template`).content.cloneNode(true);
const formatNumber = (n) => n.toLocaleString();

const key = new URLSearchParams(location.search).get("code");
const getSelectedID = () => new URLSearchParams(location.hash.slice(1)).get("process");
const getProcessLink = (id) => "#" + new URLSearchParams({ process: id });
const getProcessPath = (id) => "api/processes/" + encodeURIComponent(id);
const addFunctionKey = (path) => (key ? path + (path.includes("?") ? "&" : "?") + new URLSearchParams({ code: key }) : path);

let top = 10;
let listLimit = 30;
let renderedView = ""; // an unchanged response is not rendered again, which preserves focus and selection
let latestRequestID = 0; // a response to an earlier request is dropped
let timer;

async function fetchJSON(path, options) {
  const response = await fetch(addFunctionKey(path), { ...options, signal: AbortSignal.timeout(30000) }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const body = await response.json().catch(() => ({}));
  if (response.status === 401) throw new Error("The key in this page's address is not accepted.");
  if (!response.ok) throw new Error(`The request failed: ${body.error ?? response.status}.`);
  return body;
}

function renderSummary(p) {
  const node = cloneTemplate("summary");
  const status = p.Status === "done" && p.InErrorState ? "warning" : p.Status;
  $(".id", node).textContent = p.ProcessId;
  $(".status", node).textContent = { running: "Counting", done: "Done", warning: "May be off", incomplete: "Incomplete", failed: "Failed" }[status];
  $(".status", node).dataset.status = status;
  const started = new Date(p.Started).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  $(".details", node).textContent = started + (p.Plan.SkipSold ? " · without sold listings" : "");
  const [overall, garden] = node.querySelectorAll(".search");
  renderSearch(overall, p.NormalProgress, p.NumberOfNormalObjects, p.Searches[0].Status);
  renderSearch(garden, p.GardenProgress, p.NumberOfGardenObjects, p.Searches[1].Status);
  garden.hidden = !p.Plan.HasGarden;
  return node;
}

function renderSearch(node, counted, total, status) {
  const indeterminate = status === "running" && counted >= total; // no total is known, or a second pass is under way
  $(".figure", node).textContent = indeterminate ? `${formatNumber(counted)} so far` : `${formatNumber(counted)} of ${formatNumber(total)}`;
  if (!indeterminate) $("progress", node).value = total ? counted / total : Number(status === "done");
}

function renderList(processes) {
  $("#none").hidden = processes.length > 0;
  $("#older").hidden = processes.length <= listLimit;
  $("#processes").replaceChildren(...processes.slice(0, listLimit).map((p) => {
    const node = cloneTemplate("process");
    $("a", node).href = getProcessLink(p.ProcessId);
    $("a", node).append(renderSummary(p));
    return node;
  }));
}

function renderProcess(p, rankings) {
  $("#summary").replaceChildren(renderSummary(p));
  $("#warning").hidden = !p.InErrorState;
  $("#reason").textContent = p.ErrorReason;
  $("#retry").hidden = !["failed", "incomplete"].includes(p.Status);
  renderRanking($("#overall"), rankings.overall, "NormalCount");
  renderRanking($("#garden"), rankings.garden, "GardenCount");
  $("#garden").hidden = !p.Plan.HasGarden;
  $("#more").hidden = rankings.agents <= top;
  $("#csv").hidden = rankings.agents === 0;
  $("#csv").href = addFunctionKey(getProcessPath(p.ProcessId) + "/agents.csv");
  $("#csv").textContent = `Download ${formatNumber(rankings.agents)} ${rankings.agents === 1 ? "agent" : "agents"} as CSV`;
}

function renderRanking(section, agents, field) {
  $(".empty", section).hidden = agents.length > 0;
  $("ol", section).replaceChildren(...agents.map((agent, i) => {
    const node = cloneTemplate("agent");
    $(".rank", node).textContent = i + 1;
    $(".name", node).textContent = agent.AgentName || agent.AgentId || "(none)";
    $(".agent-id", node).textContent = agent.AgentName ? agent.AgentId : "";
    $(".figure", node).textContent = formatNumber(agent[field]);
    $(".bar", node).style.width = `${(100 * agent[field]) / agents[0][field]}%`;
    return node;
  }));
}

function showError(error) {
  $("#error").hidden = !error;
  $("#error").textContent = error?.message ?? "";
}

async function refresh(delay = 1000) {
  clearTimeout(timer);
  const requestID = ++latestRequestID;
  const id = getSelectedID();
  try {
    const data = await fetchJSON(id ? getProcessPath(id) + "/progress" : "api/processes");
    const view = JSON.stringify([data, top, listLimit]);
    const rankings = id && view !== renderedView && (await fetchJSON(`${getProcessPath(id)}/rankings?top=${top}`));
    if (requestID !== latestRequestID) return;
    if (view !== renderedView) id ? renderProcess(data, rankings) : renderList(data);
    renderedView = view;
    $(id ? "#process" : "#list").hidden = false;
    showError(null);
  } catch (error) {
    if (requestID !== latestRequestID) return;
    showError(error);
  }
  if (!document.hidden) timer = setTimeout(refresh, delay);
}

function navigate() {
  top = 10;
  $("#back").hidden = !getSelectedID();
  $("#list").hidden = $("#process").hidden = true;
  refresh();
}

// onClick disables the button while action runs, and shows an error for 8 seconds.
function onClick(selector, action) {
  $(selector).addEventListener("click", async () => {
    $(selector).disabled = true;
    try {
      await action();
      await refresh();
    } catch (error) {
      await refresh(8000);
      showError(error);
    }
    $(selector).disabled = false;
  });
}

// crypto.randomUUID needs a secure context, which plain HTTP from a phone to a laptop is not.
const newID = () => "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16));

onClick("#add", async () => {
  const message = { ProcessId: newID(), MessageType: "BeginProcess", ObjectNumber: 1 };
  await fetchJSON("api/messages", { method: "POST", body: JSON.stringify(message) });
  location.hash = getProcessLink(message.ProcessId);
});
onClick("#retry", () => fetchJSON(getProcessPath(getSelectedID()) + "/retry", { method: "POST" }));
onClick("#more", () => (top += 40));
onClick("#older", () => (listLimit += 100));
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => refresh());
navigate();
