"""The formats, by their files' endings. Each module has `read(source, settings)`, which yields rows."""

# format: (its module in this folder, its endings)
FORMATS = {
    "aligned": ("aligned", ""),
    "tsv": ("tables.delimited", "tsv tab txt"),
    "csv": ("tables.delimited", "csv"),
    "xlsx": ("tables.xlsx", "xlsx xlsm"),
    "json": ("records.json_text", "json jsonl ndjson"),
    "numbered": ("records.numbered", ""),  # pairs of files that a test set's layout makes
    "parquet": ("records.arrow", "parquet"),
    "arrow": ("records.arrow", "arrow"),
    "xml": ("localisation.units", "tmx xlf xliff sdlxliff mqxliff mxliff"),
    "po": ("localisation.po", "po"),
    "tbx": ("localisation.tbx", "tbx"),
    "resources": ("localisation.resources", ""),  # JSON files that `resource_sources` pairs
}
BY_ENDING = {ending: name for name, (_, endings) in FORMATS.items() for ending in endings.split()}
