"""The page for a certificate."""

from qertify.certificates import Certificate
from qertify.report.page import Page, page
from qertify.report.sections import certificate_headline, certificate_section, model_sections
from qertify.supervised.assessing.verdict import screening_headlines
from qertify.supervised.certifying.table_certificate import TableCertificate


@page.register
def certificate_page(certificate: Certificate) -> Page:
    units = certificate.unit.capitalize()
    count = f"{certificate.certifying_units:,}"
    headlines = certificate_headline(certificate)
    if isinstance(certificate, TableCertificate) and certificate.positive is not None:
        headlines = screening_headlines(certificate)
    if certificate.estimate is None:
        title = "Certificate"
        section = certificate_section(certificate, "What the bound is made of")
        headlines[f"{units}s that certified it"] = count
        headlines["Chance that the bound fails"] = f"≤ {certificate.delta:g}"
    else:
        title = "Estimate"
        section = certificate_section(certificate)
        headlines[f"{units}s that tested it"] = count
    sections = [section, *model_sections(certificate.model)]
    return Page(title, certificate.statement, sections, None, headlines)
