// What has been chosen or dropped, as uploads. Each has a name, and its files with their paths.

const NOTE = /\.(md|markdown|txt|text)$/i;
// The importer passes over these, and one .git may be larger than all the rest.
const isWanted = (name) => name === ".tombstones" || !(name.startsWith(".") || ["node_modules", "__MACOSX"].includes(name));

/** Notes go together, since they link to each other. Any other file is an upload of its own. */
export function ofFiles(files, nameOfSeveral) {
  const alone = (file) => ({ name: file.name, file });
  const notes = files.filter((file) => NOTE.test(file.name));
  if (notes.length < 2) return files.map(alone);
  const together = { name: nameOfSeveral(notes), files: notes.map((file) => [file.name, file]) };
  return [together, ...files.filter((file) => !NOTE.test(file.name)).map(alone)];
}

/** From a chooser of folders. The folder's own name is no part of a path, as on the command line. */
export function ofFolder(files) {
  const placed = files.map((file) => [file.webkitRelativePath.split("/").slice(1), file]);
  const wanted = placed.filter(([parts]) => parts.every(isWanted)).map(([parts, file]) => [parts.join("/"), file]);
  return files.length ? [{ name: files[0].webkitRelativePath.split("/")[0], files: wanted }] : [];
}

const asked = (entry, method) => new Promise((resolve, reject) => entry[method](resolve, reject));

async function* filesIn(folder, path = "") {
  const reader = folder.createReader();
  for (let entries; (entries = await asked(reader, "readEntries")).length; ) {
    for (const entry of entries.filter((each) => isWanted(each.name))) {
      if (entry.isDirectory) yield* filesIn(entry, `${path}${entry.name}/`);
      else yield [path + entry.name, await asked(entry, "file")];
    }
  }
}

/** A browser lets what was dropped be listed only during the event, so that comes before any waiting. */
export async function ofDrop(transfer, nameOfSeveral) {
  const dropped = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const folders = [];
  for (const [entry] of dropped.filter(([each]) => each?.isDirectory)) {
    const files = [];
    for await (const each of filesIn(entry)) files.push(each);
    folders.push({ name: entry.name, files });
  }
  return [...folders, ...ofFiles(dropped.filter(([entry]) => !entry?.isDirectory).map(([, file]) => file), nameOfSeveral)];
}

const modified = (file) => Math.max(0, file.lastModified);

/** The query and the body, in the form that upload_files.py reads. A Blob of files is read only as it is sent. */
export function packed({ name, file, files }) {
  if (file) return [{ name, modified: modified(file) }, file];
  const listing = files.map(([path, each]) => ({ name: path, size: each.size, modified: modified(each) }));
  return [{ name, several: true }, new Blob([JSON.stringify(listing), "\n", ...files.map(([, each]) => each)])];
}
