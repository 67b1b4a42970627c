// Has teamlore capture this repo's OpenCode conversations, and tell them the team's lessons.
// Where teamlore is not installed, it does nothing.
import { execFile } from "node:child_process"

const COMMANDS = __COMMANDS__
const TIMEOUT_MS = 15_000
const NOTICE_MS = 20_000
const WATCHED_TOOLS = ["bash", "edit", "multiedit", "write", "apply_patch"]

// Resolves to what a shell command prints, or to "" if it fails.
function run(command, input = "") {
  return new Promise((resolve) => {
    const finish = (error, output) => resolve(error ? "" : output)
    const child = execFile("sh", ["-c", command], { timeout: TIMEOUT_MS }, finish)
    // A command may end without reading its input.
    child.stdin.on("error", () => {})
    child.stdin.end(input)
  })
}

export const Teamlore = async ({ client, directory }) => {
  if (!(await run(COMMANDS.find))) return {}

  // By session id, for each conversation that has had a prompt since OpenCode started.
  const briefings = new Map()

  // Runs a hook, and resolves to the text that it has for the model.
  async function tell(event, sessionID, details) {
    const input = { session_id: sessionID, cwd: directory, ...details }
    const output = await run(COMMANDS.hooks[event], JSON.stringify(input))
    const { context = "", notice } = output ? JSON.parse(output) : {}
    if (notice) show(notice)
    return context
  }

  // Shows a line to the person. `opencode run` has no screen for it.
  function show(message) {
    client.tui.showToast({ body: { message, variant: "info", duration: NOTICE_MS } }).catch(() => {})
  }

  async function isSubagent(sessionID) {
    const session = await client.session.get({ path: { id: sessionID } })
    return Boolean(session.data?.parentID)
  }

  return {
    // The server is added here, so that `opencode.json` and its comments are left alone.
    config: async (config) => {
      config.mcp = { teamlore: { type: "local", command: COMMANDS.server }, ...config.mcp }
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (await isSubagent(sessionID)) return
      if (!briefings.has(sessionID)) {
        briefings.set(sessionID, await tell("session.start", sessionID))
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = typed.map((part) => part.text).join("\n")
      const reminders = await tell("chat.message", sessionID, { prompt })
      if (reminders) {
        // Parts are ordered by id, so this one comes last.
        const id = `${parts.at(-1).id}t`
        const messageID = message.id
        parts.push({ id, sessionID, messageID, type: "text", text: reminders, synthetic: true })
      }
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!WATCHED_TOOLS.includes(tool)) return
      const tool_response = { output: result.output, exit: result.metadata?.exit ?? null }
      const call = { tool_name: tool, tool_input: args, tool_response }
      const remark = await tell("tool.execute.after", sessionID, call)
      if (remark) result.output += `\n\n${remark}`
    },

    // The system prompt is built anew for each request.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = briefings.get(sessionID)
      if (briefing) system.push(briefing)
    },

    // OpenCode stores a command's template as if it had been typed.
    "command.execute.before": async (input, { parts }) => {
      const template = parts.find((part) => part.type === "text")
      if (template) {
        const teamloreCommand = `/${input.command} ${input.arguments}`.trim()
        template.metadata = { ...template.metadata, teamloreCommand }
      }
    },

    event: async ({ event }) => {
      const sessionID = event.properties?.sessionID
      if (!briefings.has(sessionID)) return
      if (event.type === "session.idle") {
        await tell("session.idle", sessionID)
      } else if (event.type === "session.compacted") {
        await tell("session.compacted", sessionID)
        briefings.set(sessionID, await tell("session.start", sessionID, { source: "compact" }))
      } else if (event.type === "session.deleted") {
        briefings.delete(sessionID)
      }
    },

    dispose: async () => {
      await Promise.all([...briefings.keys()].map((sessionID) => tell("dispose", sessionID)))
    },
  }
}
