"""Looking into a predictor: importance, dependence, reasons and a drawn tree."""
