// The official MCP client, connected to the built binary.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

/** With `askUser`, the client offers to put the server's questions to its user. */
export async function mcp(world, askUser?, args = ["mcp"]) {
  const capabilities = askUser ? { elicitation: {} } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  if (askUser) client.setRequestHandler(ElicitRequestSchema, askUser);
  const { binary: command, env, cwd } = world;
  await client.connect(new StdioClientTransport({ command, args, env, cwd }));
  world.cleanups.push(() => client.close());
  const call = async (name, args, options?) =>
    (await client.callTool({ name, arguments: args }, undefined, options)).content[0].text;
  return { client, call };
}
