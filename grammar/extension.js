// The VS Code extension: it starts `policylang lsp` for policy files.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("policylang").get("path");
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "policylang" }));
  client = new LanguageClient("policylang", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
