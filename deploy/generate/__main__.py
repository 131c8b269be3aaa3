from deploy.generate.files import DEPLOY, generated_files

for name, text in generated_files().items():
    (DEPLOY / name).write_text(text, encoding="utf-8")
