//! One arrow or clique, with its variables and indices resolved.

use gpm_core::definition::default_name;
use gpm_core::ir::{AxisId, Family, Index, Lookup, Role, VariableId};
use gpm_core::plates::{plain_access, running_axes};
use proc_macro2::Span;
use syn::Ident;
use syn::parse::Parser;

use super::lookups::{self, Site};
use super::mentions::{Input, Rewritten, rewrite};
use super::model::{Contents, Domain};
use super::names::text_of;
use super::parents::{self, Member};
use super::rules::computes_values_for_each_instance;
use super::scope::Scope;
use super::slot::{MentionedParents, Mentions};
use super::sorting::Dependences;
use super::{family_names, plates, random};
use crate::mistakes::Mistakes;
use crate::syntax::{self, Access, Form, Head, Values};

/// A statement with its variables looked up.
pub struct Statement {
    pub syntax: syntax::Factor,
    pub role: Role,
    /// The parents that only its values mention, and then those of its listed variables that exist.
    pub variables: Vec<VariableId>,
    pub spans: Vec<Span>,
    /// The indices of each.
    pub accesses: Vec<Vec<Index>>,
    /// The indices after its name, and their axes.
    pub ties: Vec<(AxisId, Index)>,
    /// In a model with plates, what its values read.
    pub mentions: Mentions,
    pub parents: MentionedParents,
    pub dependences: Dependences,
    /// Whether all its variables exist, with types and indices that make sense.
    pub is_resolved: bool,
}

impl Member {
    fn resolve(
        access: &Access,
        is_child: bool,
        site: Site<'_>,
        contents: &mut Contents,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        let variable = site.scope.resolve(&access.name, mistakes)?;
        let indices = match contents.variables[variable].domain {
            Domain::Broken => plain_access(&contents.ir.variables[variable]),
            _ if is_child => mistakes.keep(plates::indices(access, variable, Some(site.within), contents))?,
            _ => mistakes.keep(lookups::indices(access, variable, site, contents))?,
        };
        Some(Self { variable, span: access.name.span(), indices })
    }

    /// Whether its type is valid and, if discrete, has a state.
    fn is_usable(&self, contents: &Contents) -> bool {
        !matches!(contents.variables[self.variable].domain, Domain::Broken)
            && (contents.card(self.variable) != Some(0) || !contents.ir.variables[self.variable].is_discrete())
    }

    fn as_input(&self, role: Role, contents: &Contents) -> Option<Input> {
        let variable = &contents.ir.variables[self.variable];
        let is_input = role != Role::Conditional && variable.given && !variable.is_discrete();
        is_input.then(|| Input { variable: self.variable, indices: self.indices.clone() })
    }
}

/// `x = Flat;` needs no braces. The parser cannot tell it from a state of that name.
fn read_flat_as_family(statement: &mut syntax::Factor) {
    if let Some(Values { form: form @ Form::Expr(syn::Expr::Path(_)), tokens }) = &mut statement.values
        && let Ok(family) = syntax::family.parse2(tokens.clone())
        && family_names::built_in(&family.path) == Some(Family::Flat)
    {
        *form = Form::Family(family);
    }
}

impl Statement {
    /// `None` if the child is unknown.
    pub fn resolve(
        mut syntax: syntax::Factor,
        scope: &Scope,
        contents: &mut Contents,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        let role = match syntax.head {
            Head::Arrow => Role::Conditional,
            Head::Clique(_) => Role::Potential,
            Head::Utility(_) => Role::Utility,
        };
        let within = syntax.within.clone();
        let site = Site { scope, within: &within, role };
        let mut members = Vec::new();
        for (position, access) in syntax.variables.iter().enumerate() {
            let is_child = role == Role::Conditional && position + 1 == syntax.variables.len();
            members.push(Member::resolve(access, is_child, site, contents, mistakes));
        }
        if role == Role::Conditional && members.last().is_none_or(Option::is_none) {
            return None;
        }
        let ties = match &syntax.name {
            Some(name) => mistakes.keep(plates::ties(name, &syntax.within, contents)),
            None => Some(Vec::new()),
        };
        let child = members.last().and_then(Option::as_ref).filter(|_| role == Role::Conditional);
        let child = child.map(|child| child.variable);
        if child.is_some_and(|child| !contents.ir.variables[child].is_discrete()) {
            read_flat_as_family(&mut syntax);
        }
        let random = mistakes.keep(random::find(&mut syntax, child, site, contents));
        let mut mentions = Some(Mentions::default());
        if computes_values_for_each_instance(contents) {
            let inputs: Vec<_> = members.iter().map(|member| member.as_ref()?.as_input(role, contents)).collect();
            let rewritten = mistakes.keep(rewrite(&mut syntax, &inputs, site, contents));
            if let Some(Rewritten { took_inputs: true, .. }) = rewritten {
                let others = members.into_iter().zip(&inputs).filter(|(_, input)| input.is_none());
                members = others.map(|(member, _)| member).collect();
            }
            mentions = rewritten.map(|rewritten| rewritten.mentions);
        }
        let are_usable = members.iter().all(|member| member.as_ref().is_some_and(|member| member.is_usable(contents)));
        let mut members: Vec<_> = members.into_iter().flatten().collect();
        let placed = random.zip(mentions.as_mut()).filter(|_| are_usable).and_then(|(random, mentions)| {
            mistakes.keep(parents::place(&mut syntax, role, &random, &mut members, mentions, contents))
        });
        let is_resolved = placed.is_some() && ties.is_some();
        let (parents, dependences) = placed.unwrap_or_default();
        let statement = Self {
            syntax,
            role,
            is_resolved,
            parents,
            dependences,
            variables: members.iter().map(|member| member.variable).collect(),
            spans: members.iter().map(|member| member.span).collect(),
            accesses: members.into_iter().map(|member| member.indices).collect(),
            ties: ties.unwrap_or_default(),
            mentions: mentions.unwrap_or_default(),
        };
        if let (Some(written), Some((_, indices))) = (statement.syntax.variables.last(), statement.child()) {
            mistakes.keep(plates::check_child(written, indices, &statement.running_axes(contents), contents))?;
        }
        Some(statement)
    }

    /// The prior of a variable that no statement gives a distribution.
    pub fn prior(variable: VariableId, contents: &Contents) -> Self {
        let ident = &contents.variables[variable].ident;
        let syntax = syntax::Factor { variables: vec![Access::bare(ident.clone())], ..syntax::Factor::default() };
        Self {
            syntax,
            role: Role::Conditional,
            variables: vec![variable],
            spans: vec![ident.span()],
            accesses: vec![plain_access(&contents.ir.variables[variable])],
            ties: Vec::new(),
            mentions: Mentions::default(),
            parents: MentionedParents::default(),
            dependences: Dependences::default(),
            is_resolved: true,
        }
    }

    /// The axes of every index that it or its values have.
    pub fn running_axes(&self, contents: &Contents) -> Vec<AxisId> {
        let of_lookups = self.lookups(contents).into_iter().flat_map(|lookup| lookup.access.iter());
        let of_name = self.ties.iter().map(|(_, index)| index);
        let mentioned = self.mentions.indices.iter().map(|(_, index)| index);
        let indices = self.indices().chain(of_lookups).chain(of_name).chain(mentioned);
        running_axes(&contents.ir.edge_sets, indices)
    }

    /// The indices of its variables, and of those that its values mention.
    fn indices(&self) -> impl Iterator<Item = &Index> {
        let mentioned = self.mentions.variables().flat_map(|mention| &mention.access);
        self.accesses.iter().flatten().chain(mentioned)
    }

    /// The variables that it has as indices.
    pub fn lookups<'a>(&'a self, contents: &'a Contents) -> Vec<&'a Lookup> {
        lookups::elements(self.indices(), &contents.ir)
    }

    /// The variables that it lists, but for the reals that its values mention.
    pub fn written_variables(&self) -> &[VariableId] {
        &self.variables[self.parents.leading().count()..]
    }

    /// What comes before its variables in its factor's scope: its indices, and what its values read from each instance.
    pub fn selectors(&self, contents: &Contents) -> Vec<Member> {
        let looked_up = self.lookups(contents).into_iter().map(|lookup| Member {
            variable: lookup.variable,
            span: self.span(),
            indices: lookup.access.to_vec(),
        });
        let mut selectors = Vec::<Member>::new();
        for member in looked_up.chain(self.mentions.variables().map(Member::of)) {
            let is_same = |(&variable, indices): (&VariableId, &Vec<Index>)| {
                variable == member.variable && *indices == member.indices
            };
            // A random real must show as a selector even if it is a parent too, since no query may then leave it hidden.
            let variable = &contents.ir.variables[member.variable];
            let is_in_scope =
                (variable.given || variable.is_discrete()) && self.variables.iter().zip(&self.accesses).any(is_same);
            if !is_in_scope && !selectors.iter().map(|known| (&known.variable, &known.indices)).any(is_same) {
                selectors.push(member);
            }
        }
        selectors
    }

    /// An arrow's child, and its indices.
    pub fn child(&self) -> Option<(VariableId, &[Index])> {
        match self.role {
            Role::Conditional => Some((*self.variables.last()?, self.accesses.last()?)),
            Role::Potential | Role::Utility => None,
        }
    }

    pub fn name(&self) -> Option<&Ident> {
        self.syntax.name.as_ref().map(|name| &name.name)
    }

    /// Its child's name with any constant indices, or `clique_a_b`.
    pub fn default_name(&self, all: &[Self], contents: &Contents) -> String {
        let name = default_name(self.role, self.variables.iter().map(|&id| contents.ir.name_of(id)));
        let Some((child, indices)) = self.child() else { return name };
        if let Some(run) = &self.syntax.run {
            return format!("{name}_{}", run.suffix);
        }
        let is_branch = |(variable, indices): (VariableId, &[Index])| {
            variable == child && indices.iter().any(|index| matches!(index, Index::End(..)))
        };
        if indices.iter().all(|index| matches!(index, Index::Offset(..)))
            && !contents.edges.is_empty()
            && all.iter().filter_map(Self::child).any(is_branch)
        {
            return format!("{name}_root");
        }
        indices.iter().fold(name, |name, index| match index {
            Index::At(position) => format!("{name}_{position}"),
            _ => name,
        })
    }

    /// Its name, its keyword or its child.
    pub fn span(&self) -> Span {
        let child = self.syntax.variables.last().map_or_else(Span::call_site, |child| child.name.span());
        self.name().map(Ident::span).or(self.syntax.head.keyword()).unwrap_or(child)
    }

    /// The families after `~` and after `=`.
    pub fn families(&self) -> impl Iterator<Item = &syntax::Family> {
        self.syntax.families()
    }

    /// The family after `=`, which must give every field.
    pub fn whole_family(&self) -> Option<&syntax::Family> {
        self.syntax.whole_family()
    }

    /// The values after `=`, unless they are a family.
    pub fn bare_values(&self) -> Option<&Values> {
        if self.whole_family().is_some() { None } else { self.syntax.values.as_ref() }
    }

    /// The fields of the family after `=`, or else of that after `~`.
    pub fn fields(&self) -> &[(Ident, Values)] {
        self.whole_family().or(self.syntax.family.as_ref()).map_or(&[], |family| &family.fields)
    }

    /// Its values and fields.
    pub fn values(&self) -> impl Iterator<Item = &Values> {
        let fields = self.families().flat_map(|family| &family.fields).map(|(_, values)| values);
        fields.chain(self.bare_values())
    }

    /// The names and the text of its fields and features that are the same for every instance.
    pub fn shared_fields(&self) -> impl Iterator<Item = (String, String)> {
        let fields = self.families().flat_map(|family| &family.fields).map(|(name, values)| (text_of(name), values));
        let all = fields.chain(self.features().map(|features| (String::new(), features)));
        all.filter(|(_, values)| !self.computes(values)).map(|(name, values)| (name, values.tokens.to_string()))
    }

    /// The `scale` that it writes, if it names `Potts`.
    pub fn scale(&self) -> Option<Option<&Values>> {
        let mut fields = self.families().flat_map(|family| &family.fields);
        let is_potts = self.families().any(|family| family.name == "Potts");
        is_potts.then(|| fields.find(|(name, _)| name == "scale").map(|(_, values)| values))
    }

    /// Whether some of its values are computed for each instance.
    pub fn computes(&self, values: &Values) -> bool {
        self.mentions.are_in(values)
            || (self.mentions.has_own_scale && self.scale().flatten().is_some_and(|scale| std::ptr::eq(scale, values)))
    }

    pub fn features(&self) -> Option<&Values> {
        self.families().find_map(|family| family.argument.as_deref())
    }
}
