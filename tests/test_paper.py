"""Tables and plots for a paper."""

import re
import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

import ablative
from tests.support import linear_table

NAMES = ["a_b & 100% #1", r"\input{x} ~^", "$x$ {y} <z> |", "[1]--é"]


def train(seed, size, boost):
    return 0.5 + 0.1 * boost + 0.01 * size + np.random.default_rng([seed, boost]).normal(0, 0.01)


@pytest.fixture(scope="module")
def table_study():
    X, y = linear_table()
    X.columns = NAMES
    return ablative.ablate(Ridge(), X, y, cv=KFold(4), n_jobs=1), X, y


@pytest.fixture(scope="module")
def experiment():
    return ablative.experiment(
        train,
        params={"boost": 1},
        settings={"the_boost": {"boost": 0}},
        across={"size": [1, 20]},
        seeds=4,
        metric="accuracy",
        higher_is_better=True,
        n_jobs=1,
    )


def test_the_full_model_comes_first_with_its_sd_over_folds(table_study):
    result, X, y = table_study
    folds = -cross_val_score(Ridge(), X, y, cv=KFold(4), scoring="neg_root_mean_squared_error")
    first = result.to_latex().split("\\midrule\n")[1]
    score, sd = re.match(r"Full model & \$(\S+) \\pm (\S+)\$", first).groups()
    assert float(score) == pytest.approx(np.sqrt(np.mean(folds**2)), rel=0.005)
    assert float(sd) == pytest.approx(folds.std(ddof=1), rel=0.005)


def test_each_across_value_has_a_column(experiment):
    text = experiment.to_latex()
    assert r"Model & size=1 & size=20 \\" in text
    scores = re.findall(r"\$(\S+) \\pm", re.search("Full model.*", text)[0])
    by_hand = [np.mean([train(seed, size, 1) for seed in range(4)]) for size in (1, 20)]
    assert list(map(float, scores)) == pytest.approx(by_hand, abs=0.001)


@pytest.mark.slow
def test_the_tables_compile_and_names_stay_text(table_study, experiment, tmp_path, needs):
    needs(shutil.which("pdflatex") and shutil.which("pdftotext"), "needs pdflatex and pdftotext")
    folder = table_study[0].save(tmp_path / "results").parent
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        rf"\input{{results/table.tex}} \par {experiment.to_latex()} \par"
        r"\includegraphics{results/plots/features.pdf}\end{document}"
    )
    latex = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    assert subprocess.run(latex, cwd=tmp_path, capture_output=True).returncode == 0
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert all(piece in text for piece in ("b & 100% #1", r"without \input{x}", "$x$ {y} <z> |"))
    assert (folder / "table.tex").read_text() == table_study[0].to_latex()


def test_a_plot_takes_the_style_of_the_axes_that_it_is_given(table_study, experiment):
    with plt.style.context(["dark_background", {"font.size": 17, "font.family": "serif"}]):
        figure, (ours, other) = plt.subplots(2)
        assert table_study[0].plot(ax=ours) is figure
        assert experiment.plot(ax=other) is figure
    figure.canvas.draw()
    texts = [*ours.get_yticklabels(), ours.xaxis.label, ours.texts[0]]
    assert {(t.get_fontsize(), *t.get_family(), t.get_color()) for t in texts} == {
        (17, "serif", "white")
    }
    assert not any(label.get_parse_math() for label in ours.get_yticklabels())
    assert [panel.get_title() for panel in other.child_axes] == ["size=1", "size=20"]
    assert figure.texts == []
    plt.close(figure)
